import type { Socket } from "node:net";
import type { Clock, Timer } from "#base/clock";
import { realMs } from "#base/time";
import { reset } from "#transport/splice";
import type { Cause } from "../causes.ts";
import { BodyStart } from "./body-start.ts";
import { encodeRequest } from "./encode-request.ts";
import { ResponseReader } from "./response-reader.ts";
import type { Outcome } from "./run-totals.ts";
import { itemAt, MAX_UNROUTED, type Sender, type SenderSettings } from "./sender.ts";

/** A connection is not reused this close to the server's idle limit. */
const IDLE_MARGIN_MS = 1000;
/**
 * A new connection costs several times as much as a request on a kept one. So between every few, the replies that have
 * come are read, which frees their connections. Otherwise a moment's lag would keep itself going.
 */
const MAX_KEPT_DIALS_PER_TURN = 4;

interface EncodedRequest {
  readonly bytes: Buffer;
  readonly head: boolean;
  readonly keepsBody: boolean;
}

interface Exchange {
  readonly done: (outcome: Outcome) => void;
  readonly request: Buffer;
  readonly sinceMs: number;
  readonly response: ResponseReader;
  heldMs?: number;
  timer?: Timer;
  connection?: Connection;
}

interface Connection {
  socket: Socket;
  pod?: string;
  exchange?: Exchange;
  usableUntilMs: number;
}

/** Sends HTTP/1.1 requests, each on an idle connection or a new one, and never retries one. */
export class HttpSender implements Sender {
  private readonly requests: readonly EncodedRequest[];
  private readonly waiting = new Set<Exchange>();
  private readonly open = new Set<Connection>();
  private readonly unrouted = new Set<Connection>();
  /** The idle connections. They are taken in turn, which keeps all of them, and so all their pods, in use. */
  private readonly idle = new Set<Connection>();
  private keptDialsThisTurn = 0;

  constructor(
    private readonly target: SenderSettings,
    private readonly clock: Clock,
  ) {
    const { authority, keepAlive } = target;
    this.requests = target.requests.map((request) => ({
      bytes: encodeRequest({ ...request, authority, keepAlive }),
      head: request.method === "HEAD",
      keepsBody: request.acceptsBody !== undefined,
    }));
  }

  send(done: (outcome: Outcome) => void, index: number): void {
    const request = itemAt(this.requests, index);
    const exchange: Exchange = {
      done,
      request: request.bytes,
      sinceMs: this.clock.monotonicMs(),
      response: new ResponseReader(request, request.keepsBody ? new BodyStart() : undefined),
    };
    this.waiting.add(exchange);
    this.dispatch();
    // Until it is routed, a request has waited only for kubedrill.
    if (!exchange.timer) this.startTimeout(exchange, "overloaded");
  }

  close(): void {
    for (const { timer } of this.waiting) timer?.cancel();
    this.waiting.clear();
    for (const connection of this.open) {
      connection.exchange?.timer?.cancel();
      connection.exchange = undefined;
      reset(connection.socket);
    }
  }

  private dispatch(): void {
    for (const exchange of this.waiting) {
      const idle = this.takeIdle();
      if (!idle && !this.mayDial) return;
      this.waiting.delete(exchange);
      exchange.connection = idle ?? this.dial();
      exchange.connection.exchange = exchange;
      if (!idle) continue;
      if (!this.target.dialer.routesEachRequest) this.markRouted(exchange);
      idle.socket.write(exchange.request);
    }
  }

  private get mayDial(): boolean {
    return this.unrouted.size < MAX_UNROUTED && this.keptDialsThisTurn < MAX_KEPT_DIALS_PER_TURN;
  }

  private countKeptDial(): void {
    if (this.keptDialsThisTurn++ > 0) return;
    this.clock.nextTurn(() => {
      this.keptDialsThisTurn = 0;
      this.dispatch();
    });
  }

  private takeIdle(): Connection | undefined {
    for (const connection of this.idle) {
      this.idle.delete(connection);
      if (this.clock.monotonicMs() < connection.usableUntilMs) return connection;
      connection.socket.destroy();
    }
    return undefined;
  }

  private dial(): Connection {
    if (this.target.keepAlive) this.countKeptDial();
    const socket = this.target.dialer.dial({
      routed: (pod) => {
        connection.pod = pod;
        if (connection.exchange && !this.target.dialer.routesEachRequest)
          this.markRouted(connection.exchange);
        this.unrouted.delete(connection);
        this.dispatch();
      },
      connected: () => {
        const { startTls } = this.target;
        if (!startTls) return this.use(connection);
        connection.socket = startTls(socket, {
          secured: () => this.use(connection),
          failed: (detail) => this.drop(connection, "handshake", detail),
        });
      },
      failed: (cause) => this.drop(connection, cause),
    });
    const connection: Connection = { socket, usableUntilMs: Infinity };
    this.open.add(connection);
    this.unrouted.add(connection);
    return connection;
  }

  private use(connection: Connection): void {
    const { socket, exchange } = connection;
    socket.on("data", (bytes: Buffer) => this.receive(connection, bytes));
    socket.once("end", () =>
      this.drop(connection, connection.exchange?.response.endsAtClose ? undefined : "reset"),
    );
    socket.once("close", () => this.drop(connection, "reset"));
    if (exchange) socket.resume().write(exchange.request);
  }

  private markRouted(exchange: Exchange): void {
    exchange.heldMs = this.clock.monotonicMs() - exchange.sinceMs;
    this.startTimeout(exchange, "timeout");
  }

  private startTimeout(exchange: Exchange, cause: Cause): void {
    exchange.timer?.cancel();
    exchange.timer = this.clock.after(realMs(this.target.timeoutMs), () => {
      if (exchange.connection) return this.drop(exchange.connection, cause);
      this.waiting.delete(exchange);
      exchange.done({ cause });
    });
  }

  private receive(connection: Connection, bytes: Buffer): void {
    const { exchange } = connection;
    // The Ingress controller routes each request, and writes as soon as it has.
    if (exchange && exchange.heldMs === undefined) this.markRouted(exchange);
    const response = exchange?.response;
    const state = response?.read(bytes);
    if (state === "more") return;
    if (!response || state === "malformed") return this.drop(connection, "not-http");
    if (!this.target.keepAlive || !response.reusable) return this.drop(connection, undefined);
    connection.usableUntilMs = this.clock.monotonicMs() + response.idleLimitMs - IDLE_MARGIN_MS;
    this.idle.add(connection);
    this.settle(connection, undefined);
  }

  /** Closes a connection and ends its request. With no cause, the request has had its whole response. */
  private drop(connection: Connection, cause: Cause | undefined, detail?: string): void {
    for (const set of [this.open, this.unrouted, this.idle]) set.delete(connection);
    // The proxy would pass a plain close on as a half-close, and keep the connection to a hung pod.
    if (cause && connection.exchange) reset(connection.socket);
    else connection.socket.destroy();
    this.settle(connection, cause, detail);
  }

  private settle(connection: Connection, cause: Cause | undefined, detail?: string): void {
    const { exchange } = connection;
    if (!exchange) return;
    connection.exchange = undefined;
    exchange.timer?.cancel();
    const { heldMs, response } = exchange;
    const pod = connection.pod ?? response.pod;
    exchange.done(
      cause
        ? { cause, detail, pod, heldMs }
        : {
            status: response.status,
            body: response.body?.bytes.toString(),
            cause: response.cause,
            pod,
            heldMs,
          },
    );
    this.dispatch();
  }
}
