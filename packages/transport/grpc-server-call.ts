import type { ServerHttp2Stream } from "node:http2";
import { messageOf } from "#base/errors";
import { GrpcInbox } from "./grpc-inbox.ts";
import { CONTENT_TYPE, frameOf, statusHeaders, type CallStatus } from "./grpc-wire.ts";
import { encode, RpcCode, RpcError, type MethodDescription } from "./rpc.ts";
import type { StreamCall } from "./rpc-server.ts";

/** A sender goes on without waiting until this many of its messages are unsent. */
const MAX_BACKLOG = 16;

const RESPONSE_HEADERS = { ":status": 200, "content-type": CONTENT_TYPE };

/** Answers a call with a status alone, and drops whatever the client goes on sending. */
export function respondWithStatus(stream: ServerHttp2Stream, status: CallStatus): void {
  stream.respond({ ...RESPONSE_HEADERS, ...statusHeaders(status) }, { endStream: true });
  stream.resume();
}

/** The server's end of one gRPC call. */
export class GrpcServerCall {
  hasEnded = false;
  private readonly inbox: GrpcInbox<unknown>;
  /** Made on first use, because most handlers never ask for it, and aborting one is slow. */
  private ended: AbortController | undefined;
  private unsent = 0;
  private readonly blockedSenders: (() => void)[] = [];

  constructor(
    private readonly stream: ServerHttp2Stream,
    private readonly method: MethodDescription,
  ) {
    this.inbox = new GrpcInbox(method.request, (error) => this.finish(error));
    this.inbox.readFrom(stream);
    stream.on("end", () => this.inbox.end());
    stream.on("close", () => this.end());
  }

  /** Returns the part of the call that its handler gets. */
  forHandler(): StreamCall<unknown> {
    const signal = (): AbortSignal => {
      this.ended ??= new AbortController();
      if (this.hasEnded) this.ended.abort();
      return this.ended.signal;
    };
    return {
      get signal() {
        return signal();
      },
      send: this.send,
      backlog: () => this.unsent,
    };
  }

  requests(): AsyncGenerator<unknown, void> {
    return this.inbox.messages.read();
  }

  readonly send = (message: unknown): Promise<void> => {
    // A stream that the client has reset is closed a moment before it says so.
    if (this.stream.closed || this.stream.destroyed) this.end();
    if (this.hasEnded) return Promise.resolve();
    try {
      this.write(frameOf(encode(this.method.response, message as never)));
    } catch (error) {
      this.finish(new RpcError(RpcCode.INTERNAL, `cannot encode the response: ${messageOf(error)}`));
    }
    if (this.hasEnded || this.unsent < MAX_BACKLOG) return Promise.resolve();
    return new Promise((resolve) => this.blockedSenders.push(resolve));
  };

  /** Ends the call. The client gets the status after the messages that were sent. */
  finish(status: CallStatus): void {
    const { stream } = this;
    const canAnswer = !this.hasEnded && !stream.closed && !stream.destroyed;
    this.end();
    if (!canAnswer) return;
    if (!stream.headersSent) return respondWithStatus(stream, status);
    stream.once("wantTrailers", () => stream.sendTrailers(statusHeaders(status)));
    stream.end();
  }

  private write(frame: Buffer): void {
    if (!this.stream.headersSent) this.stream.respond(RESPONSE_HEADERS, { waitForTrailers: true });
    this.unsent += 1;
    this.stream.write(frame, () => {
      this.unsent -= 1;
      if (this.unsent === 0) this.releaseSenders();
    });
  }

  private end(): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    this.ended?.abort();
    if (this.method.shape === "duplex")
      this.inbox.messages.abort(new RpcError(RpcCode.CANCELLED, "cancelled"));
    this.inbox.end();
    this.releaseSenders();
  }

  private releaseSenders(): void {
    for (const release of this.blockedSenders.splice(0)) release();
  }
}
