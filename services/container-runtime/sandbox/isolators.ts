import { join } from "node:path";
import type { ComponentDeps } from "#base/component-deps";
import { hasIdRange } from "#host/host-ids";
import type { RuntimeLaunch } from "#protocol/messages/launch";
import { nodeIp } from "#protocol/names/network";
import { isolationModeOf, type IsolationMode } from "#protocol/settings/isolation";
import type { Pipes } from "../processes/pipes.ts";
import { hostPathPlugin, provisionedVolumePlugin } from "../volumes/persistent-volumes.ts";
import { HostPorts } from "./namespaces/host-ports.ts";
import { namespaceIsolator } from "./namespaces/isolator.ts";
import { plainIsolator } from "./plain/isolator.ts";
import type { Isolator } from "./sandbox.ts";

type IsolatorFactory = (launch: RuntimeLaunch, deps: ComponentDeps, pipes: Pipes) => Promise<Isolator>;

const ISOLATORS: Readonly<Record<IsolationMode["isolator"], IsolatorFactory>> = {
  namespaces: (launch, deps, pipes) =>
    namespaceIsolator(launch, {
      pipes,
      hostPortsFor: (podIp) => new HostPorts(nodeIp(launch.node.index), podIp, deps),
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
