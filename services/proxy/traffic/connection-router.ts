import type { Socket } from "node:net";
import type { Counter, Gauge } from "prom-client";
import { errnoOf } from "#base/errors";
import { realSeconds } from "#base/time";
import { BackendPicker } from "#pod-network/backend-picker";
import type { EndpointResolver } from "#pod-network/pod-network";
import { connectFailureOf, type ConnectFailure } from "#protocol/messages/gateway";
import type { Address } from "#protocol/names/network";
import { nodeKindOfPodIp } from "#protocol/settings/node-kinds";
import { reset, splice } from "#transport/splice";
import type { Backend, Route } from "../routing/routes.ts";
import type { SocketDeps } from "../sockets.ts";
import { connectionMetrics } from "./connection-metrics.ts";

const MAX_CONNECTIONS = 20_000;
/** How long Linux tries to reach a host that does not answer. */
const BLACKHOLE_TIMEOUT = realSeconds(127);

/**
 * Reports a connection's progress to the code that accepted it. After `failed`, that code must close the client's
 * socket.
 */
export interface ConnectionCallbacks {
  readonly routed?: (backend: Backend) => void;
  readonly connected?: () => void;
  readonly failed: (cause: ConnectFailure) => void;
}

interface Connection {
  readonly client: Socket;
  readonly node: string | undefined;
  /** Closes the socket to the pod without the client noticing. */
  detach: () => void;
  /** Ends a blackholed connection, after the time-out or when its node is back. */
  abort: () => void;
}

/** Connects each client to a pod. An open connection stays with its pod when the routes change. */
export class ConnectionRouter {
  private readonly picker: BackendPicker;
  private readonly connections = new Set<Connection>();
  private readonly blackholed = new Set<Connection>();
  private cutOff: ReadonlySet<string | undefined> = new Set();
  private readonly total: Counter;
  private readonly open: Gauge;

  constructor(
    private readonly resolve: EndpointResolver,
    private readonly deps: SocketDeps,
  ) {
    const { metrics, random } = deps;
    this.picker = new BackendPicker(random.fraction);
    ({ total: this.total, open: this.open } = connectionMetrics(metrics));
  }

  pick(route: Route | undefined, clientIp: string): Backend | undefined {
    return route && this.picker.pick(route, clientIp, this.deps.clock.monotonicMs());
  }

  /** The address to send a backend's datagrams to. Undefined if they must be dropped. */
  datagramAddress(backend: Backend): Address | undefined {
    const isReachable = nodeKindOfPodIp(backend.ip).isReachable && !this.cutOff.has(backend.node);
    return isReachable ? this.resolve(backend) : undefined;
  }

  /** Sets the nodes whose traffic is dropped. Only a cluster that cannot unplug a node's link needs this. */
  setCutOff(nodes: readonly string[]): void {
    this.cutOff = new Set(nodes);
    for (const connection of this.connections) {
      if (this.cutOff.has(connection.node)) this.blackhole(connection);
      else if (this.blackholed.has(connection)) connection.abort();
    }
  }

  /** Routes a client's connection. The socket must allow half-open connections, and have a listener for errors. */
  connect(client: Socket, route: Route | undefined, callbacks: ConnectionCallbacks): void {
    const fail = (cause: ConnectFailure): void => {
      this.total.inc({ outcome: cause });
      callbacks.failed(cause);
    };
    if (this.connections.size >= MAX_CONNECTIONS) return fail("overloaded");
    const backend = this.pick(route, client.remoteAddress ?? "");
    if (!backend) return fail("no-endpoint");
    callbacks.routed?.(backend);
    if (!nodeKindOfPodIp(backend.ip).runsPrograms) return fail("hollow");

    const connection: Connection = {
      client,
      node: backend.node,
      detach: () => {},
      abort: () => fail("timeout"),
    };
    this.connections.add(connection);
    this.open.set(this.connections.size);
    client.once("close", () => {
      this.connections.delete(connection);
      this.blackholed.delete(connection);
      this.open.set(this.connections.size);
    });
    if (this.cutOff.has(backend.node)) return this.blackhole(connection);
    const address = this.resolve(backend);
    if (address) this.dial(connection, address, { ...callbacks, failed: fail });
    else fail("refused");
  }

  /** Starts a connection to a backend that is not counted as traffic. */
  dialBackend(backend: Backend): Socket | "timeout" | "refused" {
    if (this.cutOff.has(backend.node)) return "timeout";
    const address = this.resolve(backend);
    return address ? this.deps.sockets.connect(address) : "refused";
  }

  private dial(connection: Connection, address: Address, callbacks: ConnectionCallbacks): void {
    const { client } = connection;
    const pod = this.deps.sockets.connect(address);
    const abandon = (): void => {
      pod.destroy();
    };
    const onError = (error: Error): void => callbacks.failed(connectFailureOf(errnoOf(error)));
    connection.detach = abandon;
    client.once("close", abandon);
    pod.once("error", onError).once("connect", () => {
      client.off("close", abandon);
      pod.off("error", onError);
      this.total.inc({ outcome: "connected" });
      callbacks.connected?.();
      const unsplice = splice(client, pod);
      connection.abort = () => reset(client);
      connection.detach = () => {
        unsplice();
        pod.destroy();
      };
    });
  }

  /** Discards a connection's traffic without closing it, as the network does when a node is unreachable. */
  private blackhole(connection: Connection): void {
    if (this.blackholed.has(connection)) return;
    this.blackholed.add(connection);
    connection.detach();
    const timer = this.deps.clock.after(BLACKHOLE_TIMEOUT, () => connection.abort());
    connection.client.once("close", () => timer.cancel());
    connection.client.once("end", () => connection.client.destroy()).resume();
  }
}
