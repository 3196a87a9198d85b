import type { Server, Socket } from "node:net";
import { KeyedMutex } from "#base/keyed-mutex";
import type { HostPort } from "#protocol/messages/supervision";
import { LOOPBACK_IP, type Address } from "#protocol/names/network";
import { listenPaused } from "#transport/forward";

/** Forwards a connection from the host to an address in the cluster. */
export type ForwardInward = (socket: Socket, target: Address) => void;

/** A port on the host's loopback that leads to an address in the cluster. */
export class PortForward {
  private server: Promise<Server> | undefined;

  constructor(
    readonly port: number,
    public target: Address,
    private readonly forwardInward: ForwardInward,
  ) {}

  async open(): Promise<void> {
    const address = { host: LOOPBACK_IP, port: this.port };
    this.server ??= listenPaused(address, (socket) => this.forwardInward(socket, this.target));
    const { server } = this;
    try {
      await server;
    } catch (error) {
      // The program that has the port may be gone by the next try.
      if (this.server === server) this.server = undefined;
      throw error;
    }
  }

  /** Refuses new connections. Established ones go on. */
  close(): void {
    this.server?.then((server) => server.close()).catch(() => {});
    this.server = undefined;
  }
}

/** The Service ports that the proxy wants open on the host. They stay open while the proxy restarts. */
export class ServicePortForwards {
  /** Keyed by `namespace/name:port`. A port that the proxy listens on by itself has no forward. */
  private readonly open = new Map<string, { readonly port: number; readonly forward?: PortForward }>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly forwardInward: ForwardInward) {}

  list(): { service: string; port: number }[] {
    return [...this.open].map(([service, { port }]) => ({ service, port }));
  }

  /** Opens these ports and closes all others. If one cannot be opened it rejects, once the rest are open. */
  set(wanted: readonly HostPort[]): Promise<void> {
    return this.mutex.runExclusive(() => this.change(wanted));
  }

  private async change(wanted: readonly HostPort[]): Promise<void> {
    const kept = new Map(wanted.map(({ service, port }) => [service, port]));
    for (const [service, { port, forward }] of this.open) {
      if (kept.get(service) === port) continue;
      forward?.close();
      this.open.delete(service);
    }
    const results = await Promise.allSettled(wanted.map((each) => this.openOne(each)));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  private async openOne({ service, port, target }: HostPort): Promise<void> {
    if (!target) {
      this.open.set(service, { port });
      return;
    }
    const forward = this.open.get(service)?.forward ?? new PortForward(port, target, this.forwardInward);
    forward.target = target;
    await forward.open();
    this.open.set(service, { port, forward });
  }
}
