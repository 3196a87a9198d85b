import { connect, Events, type NatsConnection } from "nats";
import type { Endpoint } from "#cluster/launch";
import { formatAddress } from "#cluster/network";
import type { Surroundings } from "./component.ts";
import { messageOf } from "./errors.ts";
import { workloadMs } from "./time.ts";

const RETRY_MS = 100;
/** nats-server's default, assumed until it says otherwise. */
const DEFAULT_MAX_PAYLOAD_BYTES = 2 ** 20;

type Listener = (payload: Uint8Array) => void;

/** NATS. It connects in the background for as long as it takes, and drops what is sent meanwhile. */
export class Bus {
  private connection: NatsConnection | undefined;
  private connected = false;
  private closed = false;
  private readonly subscriptions = new Map<(connection: NatsConnection) => void, () => void>();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly surroundings: Surroundings,
  ) {
    void this.stayConnected();
  }

  get maxPayloadBytes(): number {
    return this.connection?.info?.max_payload ?? DEFAULT_MAX_PAYLOAD_BYTES;
  }

  publish(subject: string, payload: Uint8Array): void {
    if (this.connected) this.connection?.publish(subject, payload);
  }

  /** Returns the function that ends the subscription. */
  subscribe(subject: string, listener: Listener): () => void {
    const attach = (connection: NatsConnection): void => {
      const subscription = connection.subscribe(subject, {
        callback: (error, message) => {
          try {
            if (error) throw error;
            listener(message.data);
          } catch (failure) {
            this.surroundings.log.error({ err: failure, subject }, "could not handle a bus message");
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
    const { clock, log } = this.surroundings;
    while (!this.closed) {
      try {
        const connection = await connect({
          servers: formatAddress(this.endpoint),
          token: this.endpoint.token,
          timeout: 3000,
          maxReconnectAttempts: -1,
          reconnectTimeWait: RETRY_MS,
          reconnectJitter: RETRY_MS,
          pingInterval: 10_000,
        });
        if (this.closed) return await connection.close();
        this.connection = connection;
        this.connected = true;
        for (const attach of this.subscriptions.keys()) attach(connection);
        void this.follow(connection);
        await connection.closed();
      } catch (error) {
        log.debug({ reason: messageOf(error) }, "cannot reach the bus");
      }
      this.connection = undefined;
      this.connected = false;
      if (!this.closed) await clock.sleep(workloadMs(RETRY_MS));
    }
  }

  private async follow(connection: NatsConnection): Promise<void> {
    for await (const { type } of connection.status()) {
      if (type !== Events.Disconnect && type !== Events.Reconnect) continue;
      this.connected = type === Events.Reconnect;
      this.surroundings.log.info(this.connected ? "the bus is back" : "lost the bus");
    }
  }
}
