import type { Socket } from "node:net";
import { addressOf } from "#pod-network/backend-picker";
import { CallTally } from "#pod-network/call-tally";
import type { Call, CallReport } from "#protocol/messages/calls";
import { formatAddress, type Address } from "#protocol/names/network";
import { reset } from "#transport/splice";
import type { Backend, Route } from "../routing/routes.ts";
import type { RoutingTable } from "../routing/table.ts";
import type { Listener, SocketDeps } from "../sockets.ts";
import type { ConnectionRouter } from "./connection-router.ts";

/**
 * Listens on a Service port only while it has a backend. At other times the kernel refuses the connection, as in
 * Kubernetes, so a script that waits for the port keeps waiting.
 */
export class ServiceListeners {
  private readonly byService = new Map<string, Map<string, Listener>>();
  private readonly openCalls = new Set<Call>();
  private readonly tally: CallTally;

  constructor(
    private readonly table: RoutingTable,
    private readonly addressesOf: (serviceKey: string, route: Route) => readonly Address[],
    private readonly router: ConnectionRouter,
    private readonly deps: SocketDeps,
  ) {
    this.tally = new CallTally(deps.clock);
  }

  takeCalls(): CallReport {
    return this.tally.take(this.openCalls);
  }

  /**
   * Opens and closes a Service's listeners to match its routes. Calls for one Service must not overlap. If an
   * address is in use, this rejects once the other listeners are open.
   */
  async reconcile(serviceKey: string): Promise<undefined> {
    const wanted = new Map<string, { route: Route; address: Address }>(
      this.table
        .routes(serviceKey)
        .filter(({ backends }) => backends.length > 0)
        .flatMap((route) =>
          this.addressesOf(serviceKey, route).map(
            (address) => [`${route.id} ${formatAddress(address)}`, { route, address }] as const,
          ),
        ),
    );
    const open = this.byService.get(serviceKey) ?? new Map<string, Listener>();
    for (const [id, listener] of open) {
      if (wanted.has(id)) continue;
      listener.close();
      open.delete(id);
    }
    if (wanted.size > 0) this.byService.set(serviceKey, open);
    else this.byService.delete(serviceKey);

    const results = await Promise.allSettled(
      [...wanted]
        .filter(([id]) => !open.has(id))
        .map(async ([id, { route, address }]) => open.set(id, await this.listen(serviceKey, route, address))),
    );
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }

  private listen(
    serviceKey: string,
    { clusterIp, port, protocol }: Route,
    address: Address,
  ): Promise<Listener> {
    const { router, deps } = this;
    const current = (): Route | undefined => this.table.route(serviceKey, port, protocol);
    if (protocol === "UDP") {
      return deps.sockets.relayUdp<Backend>(address, {
        pick: (clientIp) => router.pick(current(), clientIp),
        includes: (backend) => current()?.byAddress.has(addressOf(backend)) ?? false,
        reach: (backend) => router.datagramAddress(backend),
      });
    }
    return deps.sockets.listenTcp(address, (client) => this.accept(client, clusterIp, current()));
  }

  private accept(client: Socket, clusterIp: string, route: Route | undefined): void {
    const { tally, openCalls } = this;
    let call: Call = { from: client.remoteAddress ?? "", to: clusterIp };
    client.once("close", () => openCalls.delete(call));
    this.router.connect(client, route, {
      routed: ({ ip }) => (call = { ...call, podIp: ip }),
      connected: () => openCalls.add(call),
      failed(cause) {
        tally.addFailure(call, cause);
        reset(client);
      },
    });
    tally.addCall(call);
  }
}
