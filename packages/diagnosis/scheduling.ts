import { findCondition } from "#kube/conditions";
import { podRequests } from "#kube/pod-resources";
import { formatAmount, quotaAmount } from "#kube/quota";
import { tolerates, UNSCHEDULABLE_TAINT } from "#kube/taints";
import type { Pod } from "#kube/types";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import { podClaimFindings } from "./claims.ts";
import { componentFindings } from "./components.ts";
import { isBlocking, stuck, waiting, type Finding, type OptionalLine } from "./finding.ts";
import { labelsText, firstNames } from "./phrases.ts";
import { lastSeenMs, type SnapshotView } from "./snapshot-view.ts";

const MAX_NODES_SHOWN = 5;

function shortages(view: SnapshotView, pod: Pod, message: string): OptionalLine[] {
  const requests = podRequests(pod.spec);
  const short = new Set([...message.matchAll(/Insufficient ([\w./-]*\w)/g)].map(([, name = ""]) => name));
  return [...short].map((name) => {
    const wanted = requests[name] ?? 0;
    const largest = view
      .all("nodes")
      .reduce((most, { status }) => Math.max(most, quotaAmount(name, status.allocatable?.[name] ?? "0")), 0);
    const lower = `Lower resources.requests.${name} from ${formatAmount(name, wanted)}`;
    return wanted > largest
      ? `${lower}, or add a larger node: the largest has ${formatAmount(name, largest)} in all.`
      : `${lower}, run fewer pods, or add a node with \`kubedrill node add\`.`;
  });
}

function taints(view: SnapshotView, { spec }: Pod): string {
  const untolerated = view.all("nodes").flatMap((node) =>
    (node.spec.taints ?? [])
      .filter((taint) => taint.effect !== "PreferNoSchedule" && taint.key !== UNSCHEDULABLE_TAINT)
      .filter((taint) => !tolerates(spec.tolerations, taint))
      .map(({ key, effect }) => `${key}:${effect} on ${node.metadata.name}`),
  );
  return `Tolerate the taint, or remove it or its cause: ${firstNames(untolerated)}.`;
}

/** A line for each kind of refusal in the scheduler's message. */
function changesFor(view: SnapshotView, pod: Pod, message: string): OptionalLine[] {
  const has = (words: string): boolean => message.includes(words);
  const selector = labelsText(pod.spec.nodeSelector);
  return [
    ...shortages(view, pod, message),
    has("Too many pods") &&
      "Add a node with `kubedrill node add`: the existing nodes are at their limit of pods.",
    has("Pod's node affinity/selector") &&
      `Correct ${selector ? `nodeSelector (${selector})` : "affinity.nodeAffinity"}, or label a node to match.`,
    has("untolerated taint") && taints(view, pod),
    has("were unschedulable") && "Uncordon a node with `kubectl uncordon`.",
    has("anti-affinity rules") &&
      "Make the podAntiAffinity preferred rather than required, run fewer replicas, or add a node.",
    has("pod affinity rules") && "Start the pods that podAffinity asks for, or correct its selector.",
    has("topology spread") &&
      (has("missing required label")
        ? "Correct the topologyKey of topologySpreadConstraints: nodes lack that label."
        : "In topologySpreadConstraints raise maxSkew, or set whenUnsatisfiable: ScheduleAnyway, or nodeTaintsPolicy: Honor so that lost nodes do not count."),
    has("free ports") && "Drop the hostPort, or run at most one such pod on each node.",
    (has("PersistentVolume's node affinity") || has("volume zone")) &&
      "Make room on, or bring back, a node that can reach the pod's volume.",
    has("available persistent volumes") && "Create a PersistentVolume that matches the pod's claim.",
    has("ReadWriteOncePod") && "End the pod that holds the claim, or give each pod its own.",
    has("no nodes available") && "Add a node with `kubedrill node add`.",
  ];
}

/** The findings on a pod that has not been scheduled. */
export function schedulingFindings(view: SnapshotView, pod: Pod): Finding[] {
  const { schedulingGates = [], schedulerName = DEFAULT_SCHEDULER } = pod.spec;
  if (schedulingGates.length > 0) {
    const gates = `spec.schedulingGates: ${schedulingGates.map(({ name }) => name).join(", ")}`;
    return [stuck("scheduling-gated", "The pod is held by a scheduling gate", [gates], ["Remove the gate."])];
  }
  const condition = findCondition(pod.status.conditions, "PodScheduled");
  const pending = `it has been Pending for ${view.age(pod.metadata.creationTimestamp)}`;
  if (!condition && schedulerName !== DEFAULT_SCHEDULER) {
    const summary = `No scheduler named ${schedulerName} has taken the pod`;
    return [stuck("unscheduled", summary, [pending], ["Remove spec.schedulerName, or run that scheduler."])];
  }
  // A pod that names another scheduler does not wait for kubedrill's.
  const scheduler = schedulerName === DEFAULT_SCHEDULER ? componentFindings(view, "scheduler") : [];
  if (!condition) {
    if (scheduler.some(isBlocking)) return scheduler;
    return [...scheduler, waiting("unscheduled", "The scheduler has not tried the pod yet", [pending])];
  }
  const claims = podClaimFindings(view, pod);
  if (claims.length > 0) return [...scheduler, ...claims];

  const { message = "" } = condition;
  const { nominatedNodeName } = pod.status;
  const refusals = (view.snapshot.placements?.[pod.metadata.uid]?.nodes ?? []).flatMap(({ name, refusal }) =>
    refusal ? [`${name}: ${refusal.reasons.join(", ")}`] : [],
  );
  const scaleUp = view.event(pod, ["TriggeredScaleUp", "NotTriggerScaleUp", "FailedScaleUp"]);
  const evidence = [
    `FailedScheduling: ${message}`,
    ...refusals.slice(0, MAX_NODES_SHOWN),
    view.quote(scaleUp),
    pending,
  ];
  if (nominatedNodeName) {
    const summary = `The pod waits for the pods that it preempted to leave ${nominatedNodeName}`;
    return [...scheduler, waiting("no-fitting-node", summary, evidence)];
  }
  // The node autoscaler gives up on a node after a quarter of an hour.
  if (scaleUp?.reason === "TriggeredScaleUp" && view.snapshot.nowMs - lastSeenMs(scaleUp) < 900_000) {
    return [
      ...scheduler,
      waiting("no-fitting-node", "No node fits the pod, and a new one is being provisioned", evidence),
    ];
  }
  const [refused = ""] = message.split(" preemption:");
  return [
    ...scheduler,
    stuck("no-fitting-node", "No node fits the pod", evidence, changesFor(view, pod, refused)),
  ];
}
