import {
  createSecureServer,
  createServer,
  type Http2SecureServer,
  type Http2Server,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from "node:http2";
import type { Socket } from "node:net";
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { tokenMatches } from "#base/tokens";
import { GrpcServerCall, respondWithStatus } from "./grpc-server-call.ts";
import { SESSION_OPTIONS } from "./grpc-wire.ts";
import type { ServeOptions, StreamCall } from "./rpc-server.ts";
import { RpcCode, RpcError, TOKEN_KEY, type MethodDescription } from "./rpc.ts";

/** A method, and the handler of its calls. */
export interface Route {
  readonly method: MethodDescription;
  readonly handler: (input: unknown, call: StreamCall<unknown>) => unknown;
  readonly needsToken: boolean;
}

/** A stream's failure also closes it, which is what ends its call. */
const ignoreError = (): void => {};

/** Speaks gRPC on the sockets that a GrpcServer has accepted, checks each call's token, and runs its handler. */
export class GrpcDispatcher {
  private readonly server: Http2Server | Http2SecureServer;
  private readonly sessions = new Set<ServerHttp2Session>();
  private readonly openCalls = new Set<GrpcServerCall>();

  /** `routes` are by their methods' paths. */
  constructor(
    private readonly routes: ReadonlyMap<string, Route>,
    private readonly token: string,
    private readonly log: Logger,
    { tls }: ServeOptions,
  ) {
    // An empty `ca` spares Node the parsing of the public roots.
    this.server = tls
      ? createSecureServer({ ...SESSION_OPTIONS, cert: tls.certificatePem, key: tls.keyPem, ca: [] })
      : createServer(SESSION_OPTIONS);
    this.server.on("session", (session: ServerHttp2Session) => {
      this.sessions.add(session);
      session.once("close", () => this.sessions.delete(session));
    });
    this.server.on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) =>
      this.route(stream, headers),
    );
  }

  accept(socket: Socket): void {
    this.server.emit("connection", socket);
  }

  close(): void {
    for (const call of this.openCalls)
      call.finish(new RpcError(RpcCode.UNAVAILABLE, "the server is shutting down"));
    for (const session of this.sessions) {
      session.close();
      session.unref();
    }
  }

  private route(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): void {
    stream.on("error", ignoreError);
    if (stream.closed || stream.destroyed) return;
    const path = headers[":path"] ?? "";
    const route = this.routes.get(path);
    if (!route) {
      const message = `The server does not implement the method ${path}`;
      return respondWithStatus(stream, new RpcError(RpcCode.UNIMPLEMENTED, message));
    }
    if (route.needsToken && !tokenMatches(String(headers[TOKEN_KEY] ?? ""), this.token))
      return respondWithStatus(stream, new RpcError(RpcCode.UNAUTHENTICATED, "missing or wrong credential"));
    void this.serve(route, new GrpcServerCall(stream, route.method));
  }

  private async serve({ method, handler }: Route, call: GrpcServerCall): Promise<void> {
    this.openCalls.add(call);
    try {
      const requests = call.requests();
      const input = method.shape === "duplex" ? requests : (await requests.next()).value;
      if (call.hasEnded) return;
      if (input === undefined) throw new RpcError(RpcCode.INTERNAL, "the call has no request");
      const response = await handler(input, call.forHandler());
      if (method.shape === "unary") void call.send(response);
      call.finish("ok");
    } catch (error) {
      if (error instanceof RpcError) return call.finish(error);
      if (!call.hasEnded) this.log.error({ err: error, method: method.path }, "call failed");
      call.finish(new RpcError(RpcCode.INTERNAL, messageOf(error)));
    } finally {
      this.openCalls.delete(call);
    }
  }
}
