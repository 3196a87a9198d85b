import { checkServerIdentity, type PeerCertificate } from "node:tls";
import type { ConnectionOptions, NatsConnection } from "nats";
// The package's index also loads Web Crypto and web streams, for features that are not used here.
import { Events } from "nats/lib/nats-base-client/core.js";
import { connect } from "nats/lib/src/connect.js";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import type { Endpoint } from "#protocol/names/endpoint";
import { formatAddress } from "#protocol/names/network";
import { asServers, type Servers } from "#protocol/settings/servers";
import type { Bus, BusListener } from "./bus.ts";

const RETRY_MS = 100;
const PING_PERIOD_MS = 10_000;
const LOCAL_PING_PERIOD_MS = 120_000;
/** The default limit of nats-server, which is assumed until the server states its own. */
const DEFAULT_MAX_PAYLOAD_BYTES = 2 ** 20;

export function natsOptions({ addresses, tls, user, password, token }: Servers): ConnectionOptions {
  // The client does not say which server it dialled, so any member's name will do.
  const checkIdentity = (_dialled: string, certificate: PeerCertificate): Error | undefined => {
    const errors = (tls?.hosts ?? []).map((host) => checkServerIdentity(host, certificate));
    return errors.includes(undefined) ? undefined : errors[0];
  };
  const secure = tls && { ca: tls.ca, cert: tls.cert, key: tls.key, checkServerIdentity: checkIdentity };
  return {
    servers: addresses.map(formatAddress),
    // The client must not discover other members, since only those that the user named can be reached.
    ignoreClusterUpdates: true,
    tls: secure ?? null,
    ...(user === undefined ? { token } : { user, pass: password }),
    timeout: 3000,
  };
}

/** A Bus over NATS. It connects in the background for as long as it takes, and drops what is sent meanwhile. */
export class NatsBus implements Bus {
  private readonly servers: Servers;
  private readonly prefix: string;
  private connection: NatsConnection | undefined;
  private connected = false;
  private closed = false;
  /** Set once a refusal has been logged. Only the first is, since every message would bring another. */
  private wasRefused = false;
  private readonly subscriptions = new Map<(connection: NatsConnection) => void, () => void>();

  constructor(
    target: Endpoint | Servers,
    private readonly deps: ComponentDeps,
    /** Whether the server is across a link that can fail, so that a dead connection would not be closed. */
    private readonly isRemote = true,
  ) {
    this.servers = asServers(target);
    this.prefix = this.servers.subjectPrefix ?? "";
    void this.stayConnected();
  }

  get maxPayloadBytes(): number {
    return this.connection?.info?.max_payload ?? DEFAULT_MAX_PAYLOAD_BYTES;
  }

  publish(subject: string, payload: Uint8Array): void {
    if (this.connected) this.connection?.publish(this.prefix + subject, payload);
  }

  subscribe(subject: string, listener: BusListener): () => void {
    const attach = (connection: NatsConnection): void => {
      const subscription = connection.subscribe(this.prefix + subject, {
        callback: (error, message) => {
          try {
            if (error) throw error;
            listener(message.data);
          } catch (failure) {
            this.deps.log.error({ err: failure, subject }, "could not handle a bus message");
          }
        },
      });
      this.subscriptions.set(attach, () => subscription.unsubscribe());
    };
    this.subscriptions.set(attach, () => {});
    if (this.connection) attach(this.connection);
    return () => {
      this.subscriptions.get(attach)?.();
      this.subscriptions.delete(attach);
    };
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.connection?.close();
  }

  private async stayConnected(): Promise<void> {
    const { clock, log } = this.deps;
    while (!this.closed) {
      try {
        const connection = await connect({
          ...natsOptions(this.servers),
          maxReconnectAttempts: -1,
          reconnectTimeWait: RETRY_MS,
          reconnectJitter: RETRY_MS,
          pingInterval: this.isRemote ? PING_PERIOD_MS : LOCAL_PING_PERIOD_MS,
        });
        if (this.closed) return await connection.close();
        this.connection = connection;
        this.connected = true;
        for (const attach of this.subscriptions.keys()) attach(connection);
        void this.watchStatus(connection);
        await connection.closed();
      } catch (error) {
        log.debug({ reason: messageOf(error) }, "cannot reach the bus");
      }
      this.connection = undefined;
      this.connected = false;
      if (!this.closed) await clock.sleep(realMs(RETRY_MS));
    }
  }

  private async watchStatus(connection: NatsConnection): Promise<void> {
    for await (const { type, permissionContext } of connection.status()) {
      if (permissionContext && !this.wasRefused) {
        this.wasRefused = true;
        this.deps.log.error(permissionContext, "NATS refuses this user a subject");
      }
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.connected = type === Events.Reconnect;
      this.deps.log.info(this.connected ? "the bus is back" : "lost the bus");
    }
  }
}
