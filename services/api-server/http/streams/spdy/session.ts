import type { Duplex } from "node:stream";
import { writeTo } from "#base/streams";
import { Lane } from "../substream.ts";
import { dataFrame, finFrame, pingFrame, ProtocolError, readFrames } from "./frames.ts";
import { refusalFrame, replyFrame, type Frame } from "./frames.ts";
import { HeaderReader, type Headers } from "./headers.ts";

/** Each forwarded connection takes two. More are refused. */
export const MAX_STREAMS = 1024;
/** A server's pings have even ids, and a client's odd ones. */
const OUR_PING = 2;

/** The server's side of a SPDY connection, on which the client opens every stream. */
export class SpdySession {
  private readonly lanes = new Map<number, Lane>();
  private readonly headers = new HeaderReader();
  private lastStream = 0;
  private hasReplied = false;
  private unwrittenAnswers = 0;

  constructor(
    private readonly wire: Duplex,
    private readonly onStream: (lane: Lane, headers: Headers) => void,
  ) {}

  /** Serves until the client has finished. Rejects if it breaks the protocol or the connection. */
  async run(): Promise<void> {
    const closeLanes = (): void => this.lanes.forEach((lane) => lane.close());
    // The loop below may be waiting for room in a lane.
    this.wire.once("close", closeLanes);
    try {
      for await (const frame of readFrames(this.wire)) await this.receive(frame);
    } finally {
      closeLanes();
      this.headers.close();
    }
  }

  ping(): void {
    if (this.wire.writableLength === 0) void writeTo(this.wire, pingFrame(OUR_PING));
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
        await this.lanes.get(frame.stream)?.deliver(frame.data);
        break;
      case "reset":
        return this.lanes.get(frame.stream)?.close();
      case "ping":
        return frame.id % 2 === 1 ? this.answer(pingFrame(frame.id)) : undefined;
      case "other":
        return;
    }
    if (frame.fin) this.lanes.get(frame.stream)?.endInput();
  }

  private async open(stream: number, headers: Headers): Promise<void> {
    if (stream % 2 === 0 || stream <= this.lastStream)
      throw new ProtocolError(`stream ${stream} is out of turn`);
    this.lastStream = stream;
    if (this.lanes.size >= MAX_STREAMS || this.wire.destroyed) return this.answer(refusalFrame(stream));
    const lane = new Lane({
      send: (data) => writeTo(this.wire, dataFrame(stream, data)),
      finish: () => {
        this.lanes.delete(stream);
        void writeTo(this.wire, finFrame(stream));
      },
    });
    this.lanes.set(stream, lane);
    const replied = this.answer(replyFrame(stream, { isFirst: !this.hasReplied }));
    this.hasReplied = true;
    this.onStream(lane, headers);
    await replied;
  }

  /** Waits only for a client that lets answers pile up: one that is busy writing may not be reading. */
  private async answer(frame: Buffer): Promise<void> {
    const written = writeTo(this.wire, frame);
    if (++this.unwrittenAnswers < MAX_STREAMS) void written.then(() => this.unwrittenAnswers--);
    else await written.then(() => this.unwrittenAnswers--);
  }
}
