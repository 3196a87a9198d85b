import { Readable } from "node:stream";

const BUFFERED_BYTES = 256 * 2 ** 10;

/** One of the byte streams that share a client's connection. */
export class Lane {
  private readonly received = new Readable({ highWaterMark: BUFFERED_BYTES, read: () => this.onRoom?.() });
  private readonly closing = new AbortController();
  private onRoom?: () => void;
  private inputEnded = false;

  /** `send` resolves when the connection has taken the data, or is gone. */
  constructor(
    private readonly wire: { readonly send: (data: Buffer) => Promise<void>; readonly finish?: () => void },
  ) {}

  /** Aborts once either side has closed it, or the connection is gone. */
  get closed(): AbortSignal {
    return this.closing.signal;
  }

  /** What the client sends. It fails if the lane closes before the client has finished. */
  get input(): AsyncIterable<Buffer> {
    return this.received;
  }

  async write(data: Buffer): Promise<void> {
    if (!this.closed.aborted) await this.wire.send(data);
  }

  /** Tells the client that nothing more will come, and drops what it still sends. */
  close(): void {
    if (this.closed.aborted) return;
    this.wire.finish?.();
    this.closing.abort();
    this.received.destroy();
    this.onRoom?.();
  }

  /** For the connection. Neither protocol can slow one lane alone, so it reads nothing until this resolves. */
  async deliver(data: Buffer): Promise<void> {
    if (this.inputEnded || this.closed.aborted || data.length === 0 || this.received.push(data)) return;
    await new Promise<void>((resolve) => (this.onRoom = resolve));
  }

  /** For the connection. */
  endInput(): void {
    if (!this.inputEnded) this.received.push(null);
    this.inputEnded = true;
  }
}
