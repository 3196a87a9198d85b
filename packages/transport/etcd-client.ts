import { TimeoutError, type Clock } from "#base/clock";
import { messageOf } from "#base/errors";
import type { Duration } from "#base/time";
import { AuthService, WatchService, type WatchRequestInit, type WatchResponse } from "#proto/etcd";
import type { Address } from "#protocol/names/network";
import type { Servers } from "#protocol/settings/servers";
import { hasRpcCode, RpcCode, TOKEN_KEY, type Incoming, type Outgoing } from "./rpc.ts";
import type { RpcClient, CallOptions, MethodOfShape } from "./rpc-client.ts";
import type { RpcTransport } from "./rpc-transport.ts";

interface Member {
  readonly rpc: RpcClient;
  /** The token that the member gave in exchange for the password. */
  session?: string;
}

/**
 * Keepalive pings find a silent connection that holds only the watch. etcd hangs up on a client that pings more
 * often than every 5 s, or with no call open, which GrpcClient never does.
 */
const KEEPALIVE = { periodMs: 30_000, timeoutMs: 10_000 };

function dial(
  connect: RpcTransport["connect"],
  { tls, token }: Servers,
  address: Address,
  position: number,
): RpcClient {
  // Only etcd-store takes a token. It is on loopback, and its streams must outlast a pause.
  if (token) return connect({ ...address, token });
  return connect(
    { ...address, token: "" },
    { keepalive: KEEPALIVE, tls: tls && { ...tls, host: tls.hosts[position] ?? "" } },
  );
}

/** Tells whether the member is at fault, rather than the request. A learner's status code differs between versions. */
export const isOutage = (error: unknown): boolean =>
  error instanceof TimeoutError ||
  hasRpcCode(error, RpcCode.UNAVAILABLE) ||
  messageOf(error).endsWith("rpc not supported for learner");

/**
 * Tells whether a call failed because its session has expired, or etcd's users have changed since the session
 * began.
 */
const isStaleSession = (error: unknown): boolean =>
  hasRpcCode(error, RpcCode.UNAUTHENTICATED) ||
  /revision (of auth store|in header) is old/.test(messageOf(error));

/** Talks to one member of an etcd cluster, and moves to the next when that one fails or falls silent. */
export class EtcdClient {
  private readonly members: Member[];
  /** Aborts when the client fails over from the connection that it uses now. */
  private inUse = new AbortController();

  constructor(
    connect: RpcTransport["connect"],
    private readonly servers: Servers,
    private readonly clock: Clock,
    private readonly timeout: Duration,
  ) {
    this.members = servers.addresses.map((address, position) => ({
      rpc: dial(connect, servers, address, position),
    }));
  }

  get rpc(): RpcClient {
    return this.member.rpc;
  }

  /** Makes a call. One that fails is not sent to another member, since a write may have been committed all the same. */
  async call<M extends MethodOfShape<"unary">>(
    method: M,
    request: Outgoing<M["request"]>,
    { waitForServer = false }: Pick<CallOptions, "waitForServer"> = {},
  ): Promise<Incoming<M["response"]>> {
    const { member, inUse } = this;
    try {
      return await this.clock.within(this.timeout, async (signal) => {
        const send = async (): Promise<Incoming<M["response"]>> =>
          member.rpc.call(method, request, await this.options(member, signal, waitForServer));
        return send().catch((error: unknown) => {
          // etcd refuses such a call before it acts on it.
          if (this.servers.user === undefined || !isStaleSession(error)) throw error;
          member.session = undefined;
          return send();
        });
      });
    } catch (error) {
      if (isOutage(error)) this.failOver(inUse, error);
      throw error;
    }
  }

  /** Opens a watch. It fails when the client fails over, since a frozen member would keep it open and silent. */
  async *watch(request: WatchRequestInit): AsyncGenerator<WatchResponse> {
    const { member, inUse } = this;
    try {
      // etcd reports an expired session on a watch only in words.
      member.session = undefined;
      const options = await this.clock.within(this.timeout, (signal) => this.options(member, signal, true));
      const call = member.rpc.duplex(WatchService.watch, { ...options, signal: inUse.signal });
      call.send(request);
      yield* call.responses;
    } catch (error) {
      this.failOver(inUse, error);
      throw error;
    }
  }

  close(): void {
    for (const { rpc } of this.members) rpc.close();
  }

  private get member(): Member {
    return this.members[0] as Member;
  }

  private async options(member: Member, signal: AbortSignal, wait: boolean): Promise<CallOptions> {
    const { user: name, password } = this.servers;
    // With this, a member that is cut off from the others ends its watches and refuses calls.
    const options = {
      signal,
      waitForServer: wait && this.members.length === 1,
      metadata: { hasleader: "true" },
    };
    if (name === undefined) return options;
    member.session ??= (await member.rpc.call(AuthService.authenticate, { name, password }, options)).token;
    return { ...options, metadata: { ...options.metadata, [TOKEN_KEY]: member.session } };
  }

  /** Moves to the next member. A connection that was silent is replaced, even if its member is the only one. */
  private failOver(inUse: AbortController, error: unknown): void {
    const wasSilent = error instanceof TimeoutError;
    if (inUse !== this.inUse || (this.members.length === 1 && !wasSilent)) return;
    if (wasSilent) this.member.rpc.reconnect();
    this.members.push(...this.members.splice(0, 1));
    this.inUse = new AbortController();
    inUse.abort();
  }
}
