import type { Readable } from "node:stream";
import { messageOf } from "#base/errors";
import { FrameReader } from "./grpc-wire.ts";
import { MessageQueue } from "./message-queue.ts";
import { RpcCode, RpcError, type MethodDescription } from "./rpc.ts";

/** Past this many unread messages the stream is paused, and HTTP/2's flow control then holds the sender back. */
const MAX_UNREAD_MESSAGES = 16;

/** Decodes the messages that one end of a gRPC call receives, at the pace of their reader. */
export class GrpcInbox<T> {
  readonly messages = new MessageQueue<T>(() => this.stream?.resume());
  private readonly frames = new FrameReader();
  private stream: Readable | undefined;
  private maxUnread = MAX_UNREAD_MESSAGES;
  private hasEnded = false;

  /** `onInvalid` is called for data that is no message of the codec's, and must end the call. */
  constructor(
    private readonly codec: MethodDescription["request"],
    private readonly onInvalid: (error: RpcError) => void,
  ) {}

  readFrom(stream: Readable): void {
    this.stream = stream;
    stream.on("data", (chunk: Buffer) => {
      if (this.hasEnded) return;
      this.decode(chunk);
      if (this.messages.length >= this.maxUnread) stream.pause();
    });
  }

  /** Takes the rest of the stream, however far behind the reader is. */
  takeRest(): void {
    this.maxUnread = Infinity;
    this.stream?.resume();
  }

  /** Ends the messages. Any further data is dropped. */
  end(error?: RpcError): void {
    this.hasEnded = true;
    const isCutShort = !error && this.frames.isWithinFrame;
    this.messages.end(isCutShort ? new RpcError(RpcCode.INTERNAL, "the last message is cut short") : error);
    this.takeRest();
  }

  private decode(chunk: Buffer): void {
    try {
      for (const bytes of this.frames.read(chunk)) this.messages.push(this.codec.decode(bytes) as T);
    } catch (error) {
      this.onInvalid(
        error instanceof RpcError
          ? error
          : new RpcError(RpcCode.INTERNAL, `cannot decode a message: ${messageOf(error)}`),
      );
    }
  }
}
