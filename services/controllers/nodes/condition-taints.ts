// The NoSchedule taints that mirror a node's conditions, which is how the scheduler learns of them.
// Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go.
import type { Moment } from "#base/time";
import { nodes } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import { NOT_READY_TAINT, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { Node, Taint } from "#kube/types";
import { update, type Action } from "../shared/actions.ts";
import { startReconciler, synced, type ControllerContext, type ActionPlan } from "../shared/context.ts";

const TAINT_OF_CONDITION = new Map([
  ["Ready=False", NOT_READY_TAINT],
  ["Ready=Unknown", UNREACHABLE_TAINT],
  ["MemoryPressure=True", "node.kubernetes.io/memory-pressure"],
  ["DiskPressure=True", "node.kubernetes.io/disk-pressure"],
  ["PIDPressure=True", "node.kubernetes.io/pid-pressure"],
  ["NetworkUnavailable=True", "node.kubernetes.io/network-unavailable"],
]);
const MANAGED_KEYS = [...TAINT_OF_CONDITION.values(), UNSCHEDULABLE_TAINT];

export interface TaintChoice {
  readonly effect: Taint["effect"];
  /** The keys to manage. Taints with other keys, or another effect, are left alone. */
  readonly among: readonly string[];
  readonly wanted: readonly string[];
}

/** Makes the node's managed taints exactly the wanted ones. Gives no action if they are already. */
export function setTaints(node: Node, { effect, among, wanted }: TaintChoice, now: Moment): Action[] {
  const { taints = [] } = node.spec;
  const kept = taints.filter(
    (taint) => taint.effect !== effect || !among.includes(taint.key) || wanted.includes(taint.key),
  );
  const added = wanted
    .filter((key) => !kept.some((taint) => taint.key === key && taint.effect === effect))
    .map((key) => ({ key, effect, timeAdded: now.timestamp }));
  if (kept.length === taints.length && added.length === 0) return [];
  return [update(nodes, { ...node, spec: { ...node.spec, taints: unlessEmpty([...kept, ...added]) } })];
}

export function planConditionTaints(node: Node, now: Moment): ActionPlan {
  const wanted = (node.status.conditions ?? []).flatMap(
    ({ type, status }) => TAINT_OF_CONDITION.get(`${type}=${status}`) ?? [],
  );
  if (node.spec.unschedulable) wanted.push(UNSCHEDULABLE_TAINT);
  return { actions: setTaints(node, { effect: "NoSchedule", among: MANAGED_KEYS, wanted }, now) };
}

export async function startConditionTaints(context: ControllerContext): Promise<void> {
  const [allNodes] = await synced(context.informers.of(nodes));
  startReconciler<Node>(context, {
    name: "node-taint",
    watch: (enqueue) => allNodes.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs)),
    observe: (key) => allNodes.get(key),
    plan: planConditionTaints,
  });
}
