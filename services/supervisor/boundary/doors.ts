// The supervisor's end of the relay: loopback ports on the host that lead into the cluster.
import type { Server, Socket } from "node:net";
import { KeyedMutex } from "#base/keyed-mutex";
import type { HostPort } from "#protocol/messages/launch";
import { LOOPBACK_IP, type Address } from "#protocol/names/network";
import { listenUntouched } from "#transport/forward";

/** Takes a connection from the host to an address in the cluster. */
export type CarryInward = (socket: Socket, target: Address) => void;

export class Door {
  private server: Promise<Server> | undefined;

  constructor(
    readonly port: number,
    public target: Address,
    private readonly carry: CarryInward,
  ) {}

  async open(): Promise<void> {
    const address = { host: LOOPBACK_IP, port: this.port };
    const server = (this.server ??= listenUntouched(address, (socket) => this.carry(socket, this.target)));
    try {
      await server;
    } catch (error) {
      // Whoever has the port may be gone by the next try.
      if (this.server === server) this.server = undefined;
      throw error;
    }
  }

  /** New connections are refused; those that came through go on. */
  close(): void {
    void this.server?.then(
      (server) => server.close(),
      () => {},
    );
    this.server = undefined;
  }
}

/** The Service ports that the proxy wants open on the host. They outlast it. */
export class ServiceDoors {
  /** By Service port. One that the proxy listens on by itself has no door. */
  private readonly open = new Map<string, { readonly port: number; readonly door?: Door }>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly carry: CarryInward) {}

  get ports(): Record<string, number> {
    return Object.fromEntries([...this.open].map(([service, { port }]) => [service, port]));
  }

  /** A port that cannot be opened fails it, once the rest are open. */
  set(wanted: readonly HostPort[]): Promise<void> {
    return this.mutex.runExclusive(() => this.change(wanted));
  }

  private async change(wanted: readonly HostPort[]): Promise<void> {
    const kept = new Map(wanted.map(({ service, port }) => [service, port]));
    for (const [service, { port, door }] of this.open) {
      if (kept.get(service) === port) continue;
      door?.close();
      this.open.delete(service);
    }
    const results = await Promise.allSettled(wanted.map((each) => this.openOne(each)));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  private async openOne({ service, port, target }: HostPort): Promise<void> {
    if (!target) return void this.open.set(service, { port });
    const door = this.open.get(service)?.door ?? new Door(port, target, this.carry);
    door.target = target;
    await door.open();
    this.open.set(service, { port, door });
  }
}
