// Which nodes a DaemonSet belongs on, and how its pods are tied to them.
// Upstream: pkg/controller/daemon/daemon_controller.go and pkg/controller/daemon/util/daemonset_util.go.
import { matchesRequiredNodeAffinity } from "#kube/node-affinity";
import { NOT_READY_TAINT, tolerates, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { DaemonSet, Draft, Node, Pod, PodSpec, Toleration } from "#kube/types";
import { REVISION_LABEL, TEMPLATE_GENERATION } from "#kube/well-known";
import { podFromTemplate } from "../shared/pod-control.ts";

const NAME_FIELD = "metadata.name";

const tolerating = (effect: Toleration["effect"], ...keys: string[]): Toleration[] =>
  keys.map((key) => ({ key, operator: "Exists", effect }));

const ALWAYS_TOLERATED = [
  ...tolerating("NoExecute", NOT_READY_TAINT, UNREACHABLE_TAINT),
  ...tolerating(
    "NoSchedule",
    ...["disk", "memory", "pid"].map((resource) => `node.kubernetes.io/${resource}-pressure`),
    UNSCHEDULABLE_TAINT,
  ),
];
const TOLERATED_ON_HOST_NETWORK = tolerating("NoSchedule", "node.kubernetes.io/network-unavailable");

/** The template's pod spec, with the tolerations that keep a daemon pod on an unhealthy or cordoned node. */
export function daemonSpecOf({ spec: { template } }: DaemonSet): PodSpec {
  const { spec = { containers: [] } } = template;
  const added = [...ALWAYS_TOLERATED, ...(spec.hostNetwork ? TOLERATED_ON_HOST_NETWORK : [])];
  const isOverridden = ({ key, operator, effect }: Toleration): boolean =>
    added.some((other) => other.key === key && other.operator === operator && other.effect === effect);
  return {
    ...spec,
    tolerations: [...(spec.tolerations ?? []).filter((own) => !isOverridden(own)), ...added],
  };
}

/**
 * Whether a node should run the daemon pod. A `NoSchedule` taint keeps a new pod off, but the pod that is there
 * may stay.
 */
export type NodeFit = "wanted" | "may-stay" | "unwanted";

export function fitOn(node: Node, spec: PodSpec): NodeFit {
  if ((spec.nodeName && spec.nodeName !== node.metadata.name) || !matchesRequiredNodeAffinity(spec, node))
    return "unwanted";
  const effects = (node.spec.taints ?? [])
    .filter((taint) => !tolerates(spec.tolerations, taint))
    .map(({ effect }) => effect);
  if (effects.includes("NoExecute")) return "unwanted";
  return effects.includes("NoSchedule") ? "may-stay" : "wanted";
}

/**
 * The daemon pod for a node, pinned by node affinity. The scheduler still binds it, so it waits for room and may
 * preempt.
 */
export function podFor(set: DaemonSet, nodeName: string, hash: string): Draft<Pod> {
  const { metadata } = podFromTemplate(set, set.spec.template);
  const spec = daemonSpecOf(set);
  const nodeAffinity = {
    ...spec.affinity?.nodeAffinity,
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [
        { matchFields: [{ key: NAME_FIELD, operator: "In" as const, values: [nodeName] }] },
      ],
    },
  };
  const labels = {
    ...metadata.labels,
    [REVISION_LABEL]: hash,
    "pod-template-generation": set.metadata.annotations?.[TEMPLATE_GENERATION] ?? "1",
  };
  return {
    metadata: { ...metadata, labels },
    spec: { ...spec, affinity: { ...spec.affinity, nodeAffinity } },
  };
}

/** The node that a daemon pod is on or is meant for; empty if it names none. */
export function targetOf({ spec }: Pod): string {
  const terms =
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const pin = terms
    ?.flatMap(({ matchFields = [] }) => matchFields)
    .find(({ key, operator }) => key === NAME_FIELD && operator === "In");
  return spec.nodeName ?? pin?.values?.[0] ?? "";
}
