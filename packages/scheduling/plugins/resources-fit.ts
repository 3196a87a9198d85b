// Refuses a node that has too little of a resource left for the pod's requests.
// Upstream: pkg/scheduler/framework/plugins/noderesources/fit.go.
import type { NodeInfo } from "../state/node-info.ts";
import { addedOrChangedNode, type FilterPlugin, type Refusal } from "./plugin.ts";

export const resourcesFit: FilterPlugin = {
  name: "NodeResourcesFit",
  prepare({ requests }) {
    // A resource that the pod does not request cannot be insufficient, even on an overcommitted node.
    const wanted = Object.entries(requests)
      .filter(([, amount]) => amount > 0)
      .map(([name, amount]) => ({ name, amount }));
    const { cpu = 0, memory = 0 } = requests;
    const wantsMore = wanted.some(({ name }) => name !== "cpu" && name !== "memory");
    const check = ({ allocatable, allocation }: NodeInfo): Refusal | undefined => {
      // The usual answer, without looking resources up by name.
      const hasRoom =
        allocation.pods.size < (allocatable.pods ?? 0) &&
        cpu <= (allocatable.cpu ?? 0) - (allocation.requests.cpu ?? 0) &&
        memory <= (allocatable.memory ?? 0) - (allocation.requests.memory ?? 0);
      if (hasRoom && !wantsMore) return undefined;
      let reasons = allocation.pods.size >= (allocatable.pods ?? 0) ? ["Too many pods"] : undefined;
      let resolvable = true;
      for (const { name, amount } of wanted) {
        const room = allocatable[name] ?? 0;
        if (amount <= room - (allocation.requests[name] ?? 0)) continue;
        reasons ??= [];
        reasons.push(`Insufficient ${name}`);
        if (amount > room) resolvable = false;
      }
      return reasons && { reasons, resolvable };
    };
    return { check };
  },
  queueingHint(change) {
    if (change.type !== "pod")
      return addedOrChangedNode(change, ({ allocatable }) => allocatable) !== undefined;
    const { before, after } = change;
    if (!before) return false;
    return (
      !after || Object.entries(before.requests).some(([name, held]) => (after.requests[name] ?? 0) < held)
    );
  },
};
