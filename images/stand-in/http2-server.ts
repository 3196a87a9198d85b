// The stand-in's HTTP/2: plain requests, gRPC's health checks, and the calls of gRPC load.
import type { Http2Session, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { encodeHealthResponse, GRPC_CONTENT_TYPE, HEALTH_CHECK_PATH } from "#protocol/messages/grpc-health";
import type { StandInSetup } from "#protocol/messages/stand-in";
import { answerHealthCheck, GRPC_CODES, refuseCall, replyToCall } from "../shared/grpc-health.ts";
import type { App } from "./app.ts";
import { grpcRouteOf, kindsOfService } from "./decisions.ts";
import type { ReplyTo } from "./replies.ts";

/** A message with no field set, which is valid in every type, behind gRPC's prefix. */
const EMPTY_MESSAGE = Buffer.alloc(5);
/** The age of a connection that is made after SIGTERM. With none, it would refuse the calls that it was made for. */
const AGE_WHILE_STOPPING_MS = 1000;

export class Http2Server {
  private readonly server = process.getBuiltinModule("node:http2").createServer();
  private readonly sessions = new Set<Http2Session>();

  constructor(
    private readonly setup: StandInSetup,
    private readonly app: App,
    private readonly replyTo: ReplyTo,
    keepsAlive: () => boolean,
  ) {
    this.server.on(
      "stream",
      (stream, headers) =>
        void this.answer(
          stream.on("error", () => undefined),
          headers,
        ),
    );
    this.server.on("session", (session) => {
      const ageMs = keepsAlive() ? setup.profile.maxConnectionAge : AGE_WHILE_STOPPING_MS;
      const timer = ageMs === undefined ? undefined : setTimeout(() => session.close(), ageMs);
      this.sessions.add(session);
      session.once("close", () => {
        clearTimeout(timer);
        this.sessions.delete(session);
      });
    });
  }

  accept(socket: Socket): void {
    this.server.emit("connection", socket);
  }

  /** Sends GOAWAY on each connection, which then closes once its calls have ended. Gives false if there is none. */
  goAway(): boolean {
    for (const session of this.sessions) session.close();
    return this.sessions.size > 0;
  }

  private async answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    const { ":path": path = "/" } = headers;
    if (headers["content-type"]?.startsWith(GRPC_CONTENT_TYPE)) return this.answerCall(stream, path, headers);
    stream.resume();
    const { status, body, type = "text/plain" } = await this.replyTo(path, headers);
    if (stream.destroyed || stream.closed) return;
    stream.respond({ ":status": status, "content-type": `${type}; charset=utf-8` });
    if (!stream.writableEnded) stream.end(body);
  }

  private async answerCall(
    stream: ServerHttp2Stream,
    path: string,
    headers: IncomingHttpHeaders,
  ): Promise<void> {
    const route = grpcRouteOf(path, headers["user-agent"], this.setup.profile.paths);
    if (route === "probe") {
      return answerHealthCheck(stream, async (service) =>
        (await this.app.probe(kindsOfService(service))) === undefined ? "SERVING" : "NOT_SERVING",
      );
    }
    stream.resume();
    if (route === "unimplemented")
      return refuseCall(
        stream,
        GRPC_CODES.unimplemented,
        "the kubedrill stand-in does not serve this method",
      );
    const failure = await this.app.request(0);
    if (failure !== undefined) return refuseCall(stream, GRPC_CODES.unavailable, failure);
    replyToCall(stream, path === HEALTH_CHECK_PATH ? encodeHealthResponse("SERVING") : EMPTY_MESSAGE);
  }
}
