import type { Server, Socket } from "node:net";
import { KeyedMutex } from "#base/keyed-mutex";
import type { HostPort } from "#protocol/messages/supervision";
import { LOOPBACK_IP, loopbackIpOf, type Address } from "#protocol/names/network";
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
    private readonly host = LOOPBACK_IP,
  ) {}

  async open(): Promise<void> {
    const address = { host: this.host, port: this.port };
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

/** A Service port that is open on the host, as `status` lists it. */
export interface OpenPort extends Pick<HostPort, "service" | "port" | "node"> {
  readonly host: string;
}

const hostOf = ({ node, target }: HostPort): string =>
  node && target ? loopbackIpOf(target.host) : LOOPBACK_IP;
const keyOf = (wanted: HostPort): string => `${wanted.service} ${hostOf(wanted)}:${wanted.port}`;

/** The Service ports that the proxy wants open on the host. They stay open while the proxy restarts. */
export class ServicePortForwards {
  /** A port that the proxy listens on by itself has no forward. */
  private readonly open = new Map<string, { readonly listed: OpenPort; readonly forward?: PortForward }>();
  private readonly mutex = new KeyedMutex();

  constructor(private readonly forwardInward: ForwardInward) {}

  /** A Service's own port comes before those at its nodes. */
  list(): OpenPort[] {
    const all = [...this.open.values()].map(({ listed }) => listed);
    return [...all.filter(({ node }) => !node), ...all.filter(({ node }) => node)];
  }

  /** Opens these ports and closes all others. If one cannot be opened it rejects, once the rest are open. */
  set(wanted: readonly HostPort[]): Promise<void> {
    return this.mutex.runExclusive(() => this.change(wanted));
  }

  private async change(wanted: readonly HostPort[]): Promise<void> {
    const kept = new Set(wanted.map(keyOf));
    for (const [key, { forward }] of this.open) {
      if (kept.has(key)) continue;
      forward?.close();
      this.open.delete(key);
    }
    const results = await Promise.allSettled(wanted.map((each) => this.openOne(each)));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  private async openOne(wanted: HostPort): Promise<void> {
    const { service, port, target, node } = wanted;
    const [key, host] = [keyOf(wanted), hostOf(wanted)];
    const listed = { service, host, port, node };
    if (!target) {
      this.open.set(key, { listed });
      return;
    }
    const forward = this.open.get(key)?.forward ?? new PortForward(port, target, this.forwardInward, host);
    forward.target = target;
    await forward.open();
    this.open.set(key, { listed, forward });
  }
}
