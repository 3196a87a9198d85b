import { Readable } from "node:stream";

const BUFFERED_BYTES = 256 * 2 ** 10;

/** A byte stream that shares a client's connection with others: a SPDY stream, or a WebSocket channel. */
export class Substream {
  private readonly received = new Readable({
    highWaterMark: BUFFERED_BYTES,
    read: () => this.onBufferDrained?.(),
  });
  private readonly closing = new AbortController();
  private onBufferDrained?: () => void;
  private inputEnded = false;

  /** `send` resolves when the connection has taken the data, or is gone. */
  constructor(
    private readonly output: { readonly send: (data: Buffer) => Promise<void>; readonly finish?: () => void },
  ) {}

  /** A signal that aborts once either side has closed the substream, or the connection is gone. */
  get closed(): AbortSignal {
    return this.closing.signal;
  }

  /** The data that the client sends. Reading it fails if the substream closes before the client has finished. */
  get input(): AsyncIterable<Buffer> {
    return this.received;
  }

  async write(data: Buffer): Promise<void> {
    if (!this.closed.aborted) await this.output.send(data);
  }

  /** Tells the client that nothing more will come, and drops what it still sends. */
  close(): void {
    if (this.closed.aborted) return;
    this.output.finish?.();
    this.closing.abort();
    this.received.destroy();
    this.onBufferDrained?.();
  }

  /**
   * Receives data from the connection. Neither protocol has flow control for one substream, so the connection reads
   * nothing more until this resolves.
   */
  async deliver(data: Buffer): Promise<void> {
    if (this.inputEnded || this.closed.aborted || data.length === 0 || this.received.push(data)) return;
    await new Promise<void>((resolve) => (this.onBufferDrained = resolve));
  }

  /** Receives the end of the client's input from the connection. */
  endInput(): void {
    if (!this.inputEnded) this.received.push(null);
    this.inputEnded = true;
  }
}
