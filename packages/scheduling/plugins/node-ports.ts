// Refuses a node on which one of the pod's host ports is in use.
// Upstream: pkg/scheduler/framework/plugins/nodeports/node_ports.go.
import { ANY_ADDRESS, type HostPort, type PodInfo } from "../state/pod-info.ts";
import { resolvable, type FilterPlugin } from "./plugin.ts";

const REFUSAL = resolvable("node(s) didn't have free ports for the requested pod ports");

const samePort = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port &&
  a.protocol === b.protocol &&
  (a.ip === b.ip || a.ip === ANY_ADDRESS || b.ip === ANY_ADDRESS);

const portsConflict = (a: PodInfo, b: PodInfo): boolean =>
  a.hostPorts.some((port) => b.hostPorts.some((other) => samePort(port, other)));

export const nodePorts: FilterPlugin = {
  name: "NodePorts",
  prepare(pod) {
    if (pod.hostPorts.length === 0) return undefined;
    return {
      check: ({ allocation }) =>
        [...allocation.podsWithHostPorts].some((other) => portsConflict(pod, other)) ? REFUSAL : undefined,
    };
  },
  queueingHint(change) {
    if (change.type === "node") return !change.before;
    const gone = change.type === "pod" && !change.after ? change.before : undefined;
    return gone !== undefined && gone.hostPorts.length > 0 && ((pod) => portsConflict(pod, gone));
  },
};
