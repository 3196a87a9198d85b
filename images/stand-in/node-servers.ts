// Node's own servers, for all but simple requests. This module is loaded when a connection first needs it.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Server, Socket } from "node:net";
import type { StandInPort, StandInSetup } from "#protocol/messages/stand-in";
import { httpServer, reply } from "../shared/listen.ts";
import { monotonicMs } from "../shared/process.ts";
import type { App } from "./app.ts";
import { protocolOf } from "./decisions.ts";
import { Http2Server } from "./http2-server.ts";
import type { KeepAlive } from "./keep-alive.ts";
import { useOptimizer } from "./optimizer.ts";
import type { ReplyTo } from "./replies.ts";

export type TcpProtocol = Exclude<StandInPort["protocol"], "udp">;

/**
 * Calls back once the client's first bytes show its protocol. The socket is then paused, with those bytes still to
 * be read.
 */
function detectProtocol(socket: Socket, then: (protocol: "http" | "https" | "grpc") => void): void {
  let seen: Buffer | undefined;
  // An HTTP server's sockets do not close by themselves when their client ends.
  const close = (): void => {
    socket.destroy();
  };
  const read = (chunk: Buffer): void => {
    seen = seen ? Buffer.concat([seen, chunk]) : chunk;
    const protocol = protocolOf(seen);
    if (!protocol) return;
    socket.off("data", read).off("end", close).pause().unshift(seen);
    then(protocol);
  };
  socket.on("error", close).on("end", close).on("data", read);
}

/** Serves HTTP/1.1, TLS and HTTP/2 on sockets that were accepted elsewhere. */
export class NodeServers {
  private readonly http = httpServer((request, response) => void this.answer(request, response));
  private readonly firstReplyMs = new WeakMap<Socket, number>();
  // These two are made on first use, because most stand-ins need only one or neither.
  private tls?: Promise<Server>;
  private http2?: Http2Server;

  constructor(
    private readonly setup: StandInSetup,
    private readonly app: App,
    private readonly replyTo: ReplyTo,
    private readonly keepAlive: KeepAlive,
  ) {
    useOptimizer();
    // An HTTP server tracks which of its connections are idle only from this event on.
    this.http.emit("listening");
  }

  serve(socket: Socket, declared: TcpProtocol): void {
    detectProtocol(socket, (detected) => {
      const protocol = declared === "tcp" ? detected : declared;
      if (protocol === "http") return this.serveHttp(socket.resume());
      // Only the HTTP server closes a socket that its client has ended.
      socket.allowHalfOpen = false;
      if (protocol === "grpc") return this.serveHttp2(socket);
      this.tls ??= this.tlsServer();
      void this.tls.then((server) => server.emit("connection", socket));
    });
  }

  /** Tells the clients of HTTP/2 to leave. */
  goAway(): void {
    if (this.http2?.goAway()) this.keepAlive.noteKept();
  }

  closeIdleConnections(): void {
    this.http.closeIdleConnections();
  }

  private async tlsServer(): Promise<Server> {
    const { selfSignedCertificate } = await import("#transport/self-signed-certificate");
    const options = { ...selfSignedCertificate("kubedrill stand-in"), ALPNProtocols: ["http/1.1", "h2"] };
    return process
      .getBuiltinModule("node:tls")
      .createServer(options, (socket) =>
        socket.alpnProtocol === "h2" ? this.serveHttp2(socket) : this.serveHttp(socket),
      )
      .on("tlsClientError", (_error, socket) => socket.destroy());
  }

  private serveHttp(socket: Socket): void {
    this.http.emit("connection", socket);
  }

  private serveHttp2(socket: Socket): void {
    this.http2 ??= new Http2Server(this.setup, this.app, this.replyTo, () => this.keepAlive.isOn);
    this.http2.accept(socket);
  }

  /** A connection's age counts from its first reply. */
  private isTooOld(socket: Socket): boolean {
    const { maxConnectionAge } = this.setup.profile;
    if (maxConnectionAge === undefined) return false;
    const sinceMs = this.firstReplyMs.get(socket) ?? monotonicMs();
    this.firstReplyMs.set(socket, sinceMs);
    return monotonicMs() - sinceMs >= maxConnectionAge;
  }

  private async answer({ url, headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    const { status, body, type } = await this.replyTo(url, headers);
    if (!this.keepAlive.isOn || this.isTooOld(response.req.socket)) response.setHeader("connection", "close");
    else if (response.shouldKeepAlive) this.keepAlive.noteKept();
    reply(response, status, body, type);
  }
}
