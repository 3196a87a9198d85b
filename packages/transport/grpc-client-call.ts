import {
  constants,
  type ClientHttp2Session,
  type ClientHttp2Stream,
  type IncomingHttpHeaders,
  type OutgoingHttpHeaders,
} from "node:http2";
import { onAbort } from "#base/abort";
import { messageOf } from "#base/errors";
import type { ChannelUser, GrpcChannel } from "./grpc-channel.ts";
import { GrpcInbox } from "./grpc-inbox.ts";
import { frameOf, statusIn, type CallStatus } from "./grpc-wire.ts";
import { encode, RpcCode, RpcError, type MethodDescription } from "./rpc.ts";
import type { CallOptions } from "./rpc-client.ts";

/** The client's end of one gRPC call. */
export class GrpcClientCall<Response> implements ChannelUser {
  readonly waitsForServer: boolean;
  private readonly inbox: GrpcInbox<Response>;
  private stream: ClientHttp2Stream | undefined;
  /** The writes that were made before there was a connection. */
  private readonly earlyWrites: ((stream: ClientHttp2Stream) => void)[] = [];
  /** For each write that the transport has not taken, the function that tells its caller to go on. */
  private readonly writers = new Set<() => void>();
  private status: CallStatus | undefined;
  private hasEnded = false;
  private stopListening = (): void => {};

  constructor(
    private readonly channel: GrpcChannel,
    private readonly method: MethodDescription,
    private readonly headers: OutgoingHttpHeaders,
    { signal, waitForServer = false }: CallOptions,
  ) {
    this.waitsForServer = waitForServer;
    this.inbox = new GrpcInbox(method.response, (error) => this.fail(error));
    this.stopListening = onAbort(signal, this.cancel);
    if (!this.hasEnded) channel.add(this);
  }

  /** The server's messages. Leaving a loop over them cancels the call. */
  responses(): AsyncGenerator<Response, void> {
    return this.inbox.messages.read(this.cancel);
  }

  /** Sends a request. `onTaken` is called once the transport has taken it, or the call has ended. */
  send(request: unknown, onTaken?: () => void): void {
    if (this.hasEnded) return onTaken?.();
    let frame: Buffer;
    try {
      frame = frameOf(encode(this.method.request, request as never));
    } catch (error) {
      this.fail(new RpcError(RpcCode.INTERNAL, `cannot encode the request: ${messageOf(error)}`));
      return onTaken?.();
    }
    if (onTaken) this.writers.add(onTaken);
    const onWritten = onTaken && ((): void => void (this.writers.delete(onTaken) && onTaken()));
    const write = (stream: ClientHttp2Stream): void => {
      if (!stream.writable) return;
      if (this.method.shape === "duplex") stream.write(frame, onWritten);
      else stream.end(frame);
    };
    if (this.stream) write(this.stream);
    else this.earlyWrites.push(write);
  }

  readonly cancel = (): void => {
    if (this.hasEnded) return;
    const error = new RpcError(RpcCode.CANCELLED, "Cancelled on client");
    this.inbox.messages.abort(error);
    this.fail(error);
  };

  start(session: ClientHttp2Session): void {
    let stream: ClientHttp2Stream;
    try {
      stream = session.request(this.headers);
    } catch (error) {
      return this.fail(new RpcError(RpcCode.UNAVAILABLE, messageOf(error)));
    }
    this.stream = stream;
    let reason = "Connection dropped";
    const onLost = (): void => {
      if (!this.hasEnded) this.fail(new RpcError(RpcCode.UNAVAILABLE, reason));
    };
    const onHeaders = (headers: IncomingHttpHeaders): void => {
      this.status = statusIn(headers);
      // The rest has arrived already, and would be lost if the connection ended before it was read.
      if (this.status) this.inbox.takeRest();
    };
    stream.on("response", (headers) => {
      onHeaders(headers);
      if (this.status || headers[":status"] === 200) return;
      reason = `it answered with HTTP status ${headers[":status"]}, and not in gRPC`;
      onLost();
    });
    stream.on("trailers", onHeaders);
    stream.on("end", () => (this.status ? this.finish(this.status) : onLost()));
    stream.on("error", (error) => (reason = `Connection dropped: ${messageOf(error)}`));
    stream.on("close", () => (this.status instanceof RpcError ? this.finish(this.status) : onLost()));
    this.inbox.readFrom(stream);
    for (const write of this.earlyWrites.splice(0)) write(stream);
  }

  /** Ends the call from this side, and tells the server. */
  fail(error: RpcError): void {
    if (this.hasEnded) return;
    this.end(error);
    this.stream?.close(constants.NGHTTP2_CANCEL);
  }

  private finish(status: CallStatus): void {
    if (this.hasEnded) return;
    this.end(status === "ok" ? undefined : status);
    if (this.stream?.writable) this.stream.end();
  }

  private end(error: RpcError | undefined): void {
    this.hasEnded = true;
    this.inbox.end(error);
    this.stopListening();
    this.channel.release(this);
    for (const onTaken of this.writers) onTaken();
    this.writers.clear();
  }
}
