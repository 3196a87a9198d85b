import { realSeconds } from "#base/time";
import type { Informers } from "#component/informers";
import { Mailbox } from "#component/mailbox";
import type { ClientDeps } from "#component/service-deps";
import { nsenterFlags } from "#host/nsenter";
import { nodes } from "#kube/resources";
import { NetworkNamespace } from "#netfilter/network-namespace";
import type { ProxyLaunch } from "#protocol/messages/launch";
import { LOAD_IP } from "#protocol/names/network";
import type { NetfilterTools } from "#protocol/settings/cluster-config";
import type { RoutingTable } from "../routing/table.ts";
import type { SocketDeps } from "../sockets.ts";
import type { ServiceRouting } from "../traffic/service-routing.ts";
import { ClusterRules } from "./cluster-rules.ts";
import { connectionCounter } from "./connection-counts.ts";
import { HealthChecks } from "./health-checks.ts";
import { saveRoutesTo } from "./saved-routes.ts";
import { trackedCalls } from "./tracked-calls.ts";

const COUNT_TIMEOUT = realSeconds(2);

/** Routes Services by nftables rules on each node. No traffic passes through the proxy. */
export function startKernelRouting(
  table: RoutingTable,
  tools: NetfilterTools,
  informers: Informers,
  deps: ClientDeps<ProxyLaunch> & SocketDeps,
): ServiceRouting {
  const rules = new ClusterRules(table, {
    ...deps,
    namespaceOf: (pid) =>
      new NetworkNamespace(tools, pid === undefined ? [] : ["nsenter", ...nsenterFlags(pid, ["net"])]),
    watchNodes: () => informers.of(nodes),
  });
  const healthChecks = new HealthChecks(table, deps.sockets);
  deps.onUnreachableNodes((names) => rules.setCutOff(names));
  deps.onNodeNetworks((networks) => {
    rules.setNodes(networks);
    healthChecks.setNodes(networks);
  });

  const mailbox = new Mailbox({ name: "health-checks", handle: (key) => healthChecks.reconcile(key) }, deps);
  for (const key of table.serviceKeys()) mailbox.add(key);
  table.onChange((key) => mailbox.add(key));
  const countConnections = connectionCounter(deps.metrics, () => rules.countedSites());
  deps.handle({
    takeCalls: trackedCalls(() => rules.countedSites(), deps.clock),
    async getMetrics() {
      // A slow count must not fail the scrape. The next one shows its result.
      await deps.clock.within(COUNT_TIMEOUT, countConnections).catch(() => {});
      return deps.metrics.metrics();
    },
  });
  saveRoutesTo(deps.launch.routesFile, table, deps);
  return {
    whenApplied: () => rules.whenApplied(),
    dialBackend: ({ ip, port }) => deps.sockets.connect({ host: ip, port }, LOAD_IP),
  };
}
