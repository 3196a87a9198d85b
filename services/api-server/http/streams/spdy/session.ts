import type { Duplex } from "node:stream";
import { writeTo } from "#base/streams";
import { Substream } from "../substream.ts";
import { dataFrame, finFrame, pingFrame, ProtocolError, readFrames } from "./frames.ts";
import { refusalFrame, replyFrame, type Frame } from "./frames.ts";
import { HeaderReader, type Headers } from "./headers.ts";

/** The most open streams on a connection; more are refused. Each forwarded TCP connection takes two. */
export const MAX_STREAMS = 1024;
/** The id of the server's pings. A server's have even ids, and a client's odd ones. */
const OUR_PING = 2;

/** The server's side of a SPDY connection, on which the client opens every stream. */
export class SpdySession {
  private readonly substreams = new Map<number, Substream>();
  private readonly headers = new HeaderReader();
  private lastStream = 0;
  private hasReplied = false;
  private unwrittenAnswers = 0;

  constructor(
    private readonly duplex: Duplex,
    private readonly onStream: (substream: Substream, headers: Headers) => void,
  ) {}

  /** Serves until the client has finished. Rejects if it breaks the protocol or the connection. */
  async run(): Promise<void> {
    const closeSubstreams = (): void => this.substreams.forEach((substream) => substream.close());
    // The loop below may be waiting for room in a substream.
    this.duplex.once("close", closeSubstreams);
    try {
      for await (const frame of readFrames(this.duplex)) await this.receive(frame);
    } finally {
      closeSubstreams();
      this.headers.close();
    }
  }

  ping(): void {
    if (this.duplex.writableLength === 0) void writeTo(this.duplex, pingFrame(OUR_PING));
  }

  private async receive(frame: Frame): Promise<void> {
    switch (frame.type) {
      case "open":
        await this.open(frame.stream, await this.headers.read(frame.block));
        break;
      case "headers":
        await this.headers.read(frame.block);
        break;
      case "data":
        await this.substreams.get(frame.stream)?.deliver(frame.data);
        break;
      case "reset":
        return this.substreams.get(frame.stream)?.close();
      case "ping":
        return frame.id % 2 === 1 ? this.answer(pingFrame(frame.id)) : undefined;
      case "other":
        return;
    }
    if (frame.fin) this.substreams.get(frame.stream)?.endInput();
  }

  private async open(stream: number, headers: Headers): Promise<void> {
    if (stream % 2 === 0 || stream <= this.lastStream)
      throw new ProtocolError(`stream ${stream} is out of turn`);
    this.lastStream = stream;
    if (this.substreams.size >= MAX_STREAMS || this.duplex.destroyed)
      return this.answer(refusalFrame(stream));
    const substream = new Substream({
      send: (data) => writeTo(this.duplex, dataFrame(stream, data)),
      finish: () => {
        this.substreams.delete(stream);
        void writeTo(this.duplex, finFrame(stream));
      },
    });
    this.substreams.set(stream, substream);
    const replied = this.answer(replyFrame(stream, { isFirst: !this.hasReplied }));
    this.hasReplied = true;
    this.onStream(substream, headers);
    await replied;
  }

  /**
   * Sends a control frame. It waits for the write only once many are unsent, because a client that is busy writing
   * may not be reading.
   */
  private async answer(frame: Buffer): Promise<void> {
    this.unwrittenAnswers += 1;
    const written = writeTo(this.duplex, frame).then(() => {
      this.unwrittenAnswers -= 1;
    });
    if (this.unwrittenAnswers >= MAX_STREAMS) await written;
  }
}
