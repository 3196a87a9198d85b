import { nodes } from "#kube/resources";
import type { Node } from "#kube/types";
import { reconcile, synced, type Context } from "../shared/context.ts";
import { planConditionTaints } from "./condition-taints.ts";

export async function startNodeLifecycle(context: Context): Promise<void> {
  const [allNodes] = await synced(context.informers.of(nodes));
  reconcile<Node>(context, {
    name: "node-taint",
    watch: (enqueue) => allNodes.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs)),
    observe: (key) => allNodes.get(key),
    plan: planConditionTaints,
  });
}
