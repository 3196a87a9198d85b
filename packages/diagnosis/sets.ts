// Diagnoses StatefulSets and DaemonSets, which wait for a pod to be gone before they replace it.
import { plural } from "#base/words";
import { isPodActive, isPodReady } from "#kube/pods";
import type { DaemonSet, Pod, StatefulSet } from "#kube/types";
import { REVISION_LABEL } from "#kube/well-known";
import { isBlocking, stuck, warning, type Assessment, type Finding } from "./finding.ts";
import {
  controllerFindings,
  podCountMismatch,
  withProgressFinding,
  readinessText,
  refusalFindings,
} from "./owners.ts";
import { kubectl, labelsText } from "./phrases.ts";
import { podFindings } from "./pods.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** The findings that both kinds share. `heldBy` is the setting, if any, that keeps outdated pods from being updated. */
function assessSet(
  view: SnapshotView,
  set: StatefulSet | DaemonSet,
  {
    wanted,
    outdated,
    heldBy,
  }: { readonly wanted: number; readonly outdated: number; readonly heldBy?: string },
  more: readonly Finding[],
): Assessment {
  const pods = view.ownedBy("pods", set);
  const count = pods.filter(isPodActive).length;
  const old = outdated > 0 && `${plural(outdated, "pod")} of an older template`;
  const pendingWork = podCountMismatch(count, wanted) || (!heldBy && old);
  const change = "Change updateStrategy, or delete the pods that should be updated.";
  const findings = [
    ...controllerFindings(view, set, pendingWork),
    ...(count < wanted ? refusalFindings(view, set) : []),
    ...podFindings(view, pods),
    ...more,
    ...(old && heldBy ? [warning("rollout-held", `The rollout is held by ${heldBy}`, [old], [change])] : []),
  ];
  return {
    standing: readinessText(pods, wanted) + (old ? `, with ${old}` : ""),
    findings: withProgressFinding(findings, pendingWork),
  };
}

const onDelete = ({ spec }: StatefulSet | DaemonSet): string | undefined =>
  spec.updateStrategy?.type === "OnDelete" ? "updateStrategy.type: OnDelete" : undefined;

export function diagnoseStatefulSet(view: SnapshotView, set: StatefulSet): Assessment {
  const { replicas = 1, podManagementPolicy, updateStrategy } = set.spec;
  const pods = view.ownedBy("pods", set);
  const outdated = pods.filter(
    ({ metadata }) => metadata.labels?.[REVISION_LABEL] !== set.status.updateRevision,
  );
  const partition = updateStrategy?.rollingUpdate?.partition ?? 0;
  const first = set.spec.ordinals?.start ?? 0;
  const isHeld = ({ metadata }: Pod): boolean => Number(metadata.name.split("-").at(-1)) - first < partition;
  const heldBy =
    onDelete(set) ??
    (outdated.every(isHeld) ? `updateStrategy.rollingUpdate.partition: ${partition}` : undefined);

  const more: Finding[] = [];
  // With OrderedReady, an unready pod stops all progress: pkg/controller/statefulset/stateful_set_control.go.
  const blocker = pods.find((pod) => isPodActive(pod) && !isPodReady(pod));
  const cause = blocker && podFindings(view, [blocker]).find(isBlocking);
  if (blocker && cause && podManagementPolicy !== "Parallel") {
    const { name } = blocker.metadata;
    const isLeftBehind = outdated.includes(blocker) && !isHeld(blocker) && cause.cause !== "lost-node";
    const finding = stuck(
      "rollout-stalled",
      `No other pod is created or updated until ${name} is ready`,
      ["podManagementPolicy is OrderedReady", isLeftBehind && `${name} is of an older template`],
      [isLeftBehind && `Fixing the template does not replace it: run ${kubectl(set, `delete pod ${name}`)}.`],
    );
    if (pods.length < replicas || outdated.length > 0) more.push({ ...finding, severity: cause.severity });
  }
  return assessSet(view, set, { wanted: replicas, outdated: outdated.length, heldBy }, more);
}

export function diagnoseDaemonSet(view: SnapshotView, set: DaemonSet): Assessment {
  const {
    desiredNumberScheduled: wanted,
    currentNumberScheduled = 0,
    updatedNumberScheduled = 0,
  } = set.status;
  const selector = labelsText(set.spec.template.spec?.nodeSelector);
  const nowhere = warning(
    "selects-nothing",
    "No node is eligible for its pods",
    ["status.desiredNumberScheduled is 0", selector && `nodeSelector: ${selector}`],
    ["Correct its nodeSelector, node affinity or tolerations, or label a node to match."],
  );
  return assessSet(
    view,
    set,
    { wanted, outdated: currentNumberScheduled - updatedNumberScheduled, heldBy: onDelete(set) },
    wanted === 0 && set.status.observedGeneration ? [nowhere] : [],
  );
}
