import { join } from "node:path";
import type { ComponentDeps } from "#base/component-deps";
import { hasIdRange } from "#host/host-ids";
import { NetworkNamespace } from "#netfilter/network-namespace";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { nodeIp } from "#protocol/names/network";
import { isolationModeOf, type IsolationMode } from "#protocol/settings/isolation";
import type { Pipes } from "../processes/pipes.ts";
import { hostPathPlugin, provisionedVolumePlugin } from "../volumes/persistent-volumes.ts";
import { HostPortRules } from "./namespaces/host-port-rules.ts";
import { HostPortSockets, type PodHostPorts } from "./namespaces/host-ports.ts";
import { namespaceIsolator } from "./namespaces/isolator.ts";
import { plainIsolator } from "./plain/isolator.ts";
import type { Isolator } from "./sandbox.ts";

type IsolatorFactory = (launch: RuntimeLaunch, deps: ComponentDeps, pipes: Pipes) => Promise<Isolator>;

async function prepareHostPorts(
  { cluster: { netfilter }, node }: RuntimeLaunch,
  deps: ComponentDeps,
): Promise<(podIp: string) => PodHostPorts> {
  if (!netfilter) return (podIp) => new HostPortSockets(nodeIp(node.index), podIp, deps);
  const rules = new HostPortRules(nodeIp(node.index), new NetworkNamespace(netfilter));
  await rules.deleteLeftovers();
  return (podIp) => rules.forPod(podIp);
}

const ISOLATORS: Readonly<Record<IsolationMode["isolator"], IsolatorFactory>> = {
  namespaces: async (launch, deps, pipes) =>
    namespaceIsolator(launch, {
      clock: deps.clock,
      pipes,
      hostPortsFor: await prepareHostPorts(launch, deps),
      volumePlugins: [
        hostPathPlugin(join(launch.directory, "host-paths"), hasIdRange()),
        provisionedVolumePlugin(launch.volumesDirectory),
      ],
    }),
  plain: plainIsolator,
};

/** Chooses how this node starts containers, and prepares the node for it. */
export const createIsolator: IsolatorFactory = (launch, deps, pipes) =>
  ISOLATORS[isolationModeOf(launch.cluster).isolator](launch, deps, pipes);
