import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import type { ControlLine, ControlReply, ControlRequest } from "#protocol/messages/stand-in";

const ENDED: ControlReply = { ok: false, text: "the stand-in has ended" };
/** The most unsent bytes to buffer. A hung stand-in reads nothing, so requests would otherwise pile up without limit. */
const MAX_UNREAD_BYTES = 64 * 1024;

/** The runtime's end of a stand-in's control channel, for exec probes and injected faults. */
export class StandInControl {
  private readonly waiting = new Map<number, (reply: ControlReply) => void>();
  private lastId = 0;

  constructor(private readonly channel: Duplex) {
    createInterface({ input: channel })
      .on("line", (line) => this.receive(line))
      .on("error", () => channel.destroy());
    channel.on("close", () => {
      for (const settle of this.waiting.values()) settle(ENDED);
    });
  }

  /**
   * Sends a request and waits for its reply, or rejects when the signal aborts. A hung, stopped or throttled
   * stand-in keeps it waiting.
   */
  ask(body: ControlRequest, signal?: AbortSignal): Promise<ControlReply> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (!this.channel.writable) return resolve(ENDED);
      const id = ++this.lastId;
      const abort = (): void => {
        this.waiting.delete(id);
        reject(signal?.reason as Error);
      };
      signal?.addEventListener("abort", abort, { once: true });
      this.waiting.set(id, (reply) => {
        this.waiting.delete(id);
        signal?.removeEventListener("abort", abort);
        resolve(reply);
      });
      if (this.channel.writableLength > MAX_UNREAD_BYTES) return;
      this.channel.write(`${JSON.stringify({ id, body } satisfies ControlLine<ControlRequest>)}\n`);
    });
  }

  private receive(line: string): void {
    try {
      const { id, body } = JSON.parse(line) as ControlLine<ControlReply>;
      this.waiting.get(id)?.(body);
    } catch {
      // The stand-in was killed in the middle of a line.
      this.channel.destroy();
    }
  }
}
