import { connect as connectHttp2, type ClientHttp2Session } from "node:http2";
import { connect as connectSocket, isIP, type Socket } from "node:net";
import { checkServerIdentity, connect as connectTls, createSecureContext } from "node:tls";
import type { Timer } from "#base/clock";
import { messageOf } from "#base/errors";
import { systemClock } from "#base/system-clock";
import { realMs } from "#base/time";
import { isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";
import { formatAddress } from "#protocol/names/network";
import { SESSION_OPTIONS } from "./grpc-wire.ts";
import { RpcCode, RpcError } from "./rpc.ts";
import type { ConnectOptions } from "./rpc-client.ts";

const FIRST_RETRY_MS = 20;
const MAX_RETRY_MS = 250;
const RETRY_GROWTH = 1.6;

/** The timers of connections are real, like those of sockets. */
const clock = systemClock();

/** A call, as far as its channel knows it. */
export interface ChannelUser {
  /** Whether the call waits for a server that is not up, instead of failing with the first attempt to connect. */
  readonly waitsForServer: boolean;
  start(session: ClientHttp2Session): void;
  fail(error: RpcError): void;
}

const unavailable = (reason: string): RpcError => new RpcError(RpcCode.UNAVAILABLE, reason);

function dialerOf(endpoint: RpcEndpoint, { tls }: ConnectOptions): () => Socket {
  const target = isSocketEndpoint(endpoint)
    ? { path: endpoint.path }
    : { host: endpoint.host, port: endpoint.port };
  if (!tls) return () => connectSocket(target);
  const secureContext = createSecureContext({ ca: tls.ca, key: tls.key, cert: tls.cert });
  return () =>
    connectTls({
      ...target,
      secureContext,
      ALPNProtocols: ["h2"],
      // TLS cannot ask for a server by its address.
      servername: isIP(tls.host) ? undefined : tls.host,
      rejectUnauthorized: true,
      checkServerIdentity: (_dialled, certificate) => checkServerIdentity(tls.host, certificate),
    });
}

/** The HTTP/2 connection to one server. It is made when a call needs it, and made again after it is lost. */
export class GrpcChannel {
  private readonly dial: () => Socket;
  private readonly origin: string;
  /** The session that new calls use, once the server has answered on it. */
  private ready: ClientHttp2Session | undefined;
  /** Ends the attempt to connect, or the wait for the next one. */
  private stopConnecting: (() => void) | undefined;
  private stopPinging: (() => void) | undefined;
  private readonly waiting = new Set<ChannelUser>();
  private readonly started = new Set<ChannelUser>();
  private isClosed = false;

  constructor(
    endpoint: RpcEndpoint,
    private readonly options: ConnectOptions,
  ) {
    this.dial = dialerOf(endpoint, options);
    const authority = isSocketEndpoint(endpoint) ? "localhost" : formatAddress(endpoint);
    this.origin = `${options.tls ? "https" : "http"}://${authority}`;
  }

  /** Starts a call as soon as there is a connection. It must be released when it ends. */
  add(user: ChannelUser): void {
    if (this.isClosed) return user.fail(unavailable("the client is closed"));
    // A session counts as closed from the server's GOAWAY on.
    if (this.ready && !this.ready.closed && !this.ready.destroyed) return this.start(user, this.ready);
    this.waiting.add(user);
    try {
      if (!this.stopConnecting) this.connect(FIRST_RETRY_MS);
    } catch (error) {
      // Node throws for a port or a host that cannot be one.
      user.fail(unavailable(messageOf(error)));
    }
  }

  release(user: ChannelUser): void {
    if (this.waiting.delete(user) && this.waiting.size === 0) {
      this.stopConnecting?.();
      this.stopConnecting = undefined;
    }
    if (this.started.delete(user) && this.started.size === 0) this.onIdle();
  }

  /** Fails the calls that wait for a connection. Those that have started go on, and the connection ends with them. */
  close(): void {
    this.isClosed = true;
    for (const user of this.waiting) user.fail(unavailable("the client is closed"));
    if (this.started.size === 0) this.onIdle();
  }

  /** An idle connection does not keep its process alive. */
  private onIdle(): void {
    this.ready?.unref();
    if (!this.isClosed) return;
    this.stopPinging?.();
    this.ready?.close();
  }

  private start(user: ChannelUser, session: ClientHttp2Session): void {
    if (this.started.size === 0) session.ref();
    this.started.add(user);
    user.start(session);
  }

  private connect(retryMs: number): void {
    let socket: Socket | undefined;
    const createConnection = (): Socket => (socket = this.dial());
    const session = connectHttp2(this.origin, { ...SESSION_OPTIONS, createConnection });
    let reason = "the server closed the connection";
    const onFailed = (): void => {
      const retry = clock.after(realMs(retryMs), () =>
        this.connect(Math.min(retryMs * RETRY_GROWTH, MAX_RETRY_MS)),
      );
      this.stopConnecting = () => retry.cancel();
      for (const user of this.waiting) if (!user.waitsForServer) user.fail(unavailable(reason));
    };
    this.stopConnecting = () => {
      session.off("close", onFailed).destroy();
      socket?.destroy();
    };
    session.on("error", (error) => (reason = messageOf(error) || reason)).once("close", onFailed);
    // A relay accepts connections for a server that is down, so only the server's own first frame proves it is up.
    session.once("remoteSettings", () => {
      session.off("close", onFailed);
      this.adopt(session);
    });
  }

  private adopt(session: ClientHttp2Session): void {
    this.stopConnecting = undefined;
    this.ready = session;
    if (this.options.keepalive) this.keepAlive(session, this.options.keepalive);
    const users = [...this.waiting];
    this.waiting.clear();
    for (const user of users) this.start(user, session);
  }

  private keepAlive(
    session: ClientHttp2Session,
    { periodMs, timeoutMs }: NonNullable<ConnectOptions["keepalive"]>,
  ): void {
    let timer: Timer;
    const awaitNextPing = (): void => {
      timer = clock.after(realMs(periodMs), ping);
    };
    const ping = (): void => {
      if (session.destroyed) return;
      if (this.started.size === 0) return awaitNextPing();
      timer = clock.after(realMs(timeoutMs), () => session.destroy(new Error("it does not answer pings")));
      session.ping((error) => {
        timer.cancel();
        if (!error) awaitNextPing();
      });
    };
    awaitNextPing();
    this.stopPinging = () => timer.cancel();
    session.once("close", this.stopPinging);
  }
}
