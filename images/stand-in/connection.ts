import type { KeepAlive } from "./keep-alive.ts";
import type { Accept, RawSocket, SocketListener } from "./raw-sockets.ts";
import type { ReplyTo } from "./replies.ts";
import { formatReply, parseSimpleRequest, type SimpleRequest } from "./simple-http.ts";

/** What a connection needs of the port that accepted it. */
export interface Port {
  readonly answersSimpleRequests: boolean;
  readonly replyTo: ReplyTo;
  readonly keepAlive: KeepAlive;
  /** The connections that have been kept open after a simple request. */
  readonly kept: Set<Connection>;
  /** Gives a paused socket to Node's servers. `isHttp` says that it has already spoken HTTP/1.1. */
  handOver(socket: RawSocket, unread: Buffer, isHttp: boolean): void;
  onClose(): void;
}

/** A client's connection. It answers simple requests itself, and hands the socket over when anything else arrives. */
export class Connection implements SocketListener {
  private readonly socket: RawSocket;
  private state: "new" | "answering" | "idle" | "gone" = "new";
  /** What arrived before the last request had its reply. */
  private pipelined?: Buffer;

  constructor(
    accept: Accept,
    private readonly port: Port,
  ) {
    this.socket = accept(this);
  }

  onData(chunk: Buffer): void {
    if (this.state === "answering") {
      this.socket.pause();
      this.pipelined = chunk;
      return;
    }
    const request = this.port.answersSimpleRequests ? parseSimpleRequest(chunk) : undefined;
    if (request) void this.answer(request);
    else this.handOver(chunk);
  }

  onClose(): void {
    this.leave();
    this.port.onClose();
  }

  closeIfIdle(): void {
    if (this.state === "idle") this.socket.end();
  }

  private async answer({ url, headers, wantsKeepAlive }: SimpleRequest): Promise<void> {
    const { replyTo, keepAlive, kept } = this.port;
    this.state = "answering";
    const reply = await replyTo(url, headers);
    const keepsAlive = wantsKeepAlive && keepAlive.isOn;
    if (keepsAlive) keepAlive.noteKept();
    this.socket.write(formatReply(reply, keepsAlive));
    if (this.state !== "answering") return;
    if (!keepsAlive) return this.socket.end();
    this.state = "idle";
    if (this.pipelined) this.handOver(this.pipelined);
    else kept.add(this);
  }

  private handOver(unread: Buffer): void {
    const isHttp = this.state === "idle";
    this.leave();
    this.socket.pause();
    this.port.handOver(this.socket, unread, isHttp);
  }

  private leave(): void {
    this.state = "gone";
    this.port.kept.delete(this);
  }
}
