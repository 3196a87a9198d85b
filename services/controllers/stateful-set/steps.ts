// Which of a StatefulSet's pods to create or delete next. A name is never reused until its pod has
// left the store, and nothing here forces a pod out: that is what keeps two of one name from running.
// Upstream: pkg/controller/statefulset/stateful_set_control.go.
import { normal, warning } from "#component/event-recorder";
import { isTerminating } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { pods } from "#kube/resources";
import { hasLabels } from "#kube/selectors";
import type { ControllerRevision, Pod, StatefulSet } from "#kube/types";
import { create, event, inOrder, patchMetadata, remove, together, type Action } from "../shared/actions.ts";
import { revisionLabelOf } from "../shared/history.ts";
import { MAX_BURST, slowStart } from "../shared/pod-control.ts";
import { firstOrdinalOf, identityLabels, isWanted, podAt, podNameOf } from "./identity.ts";
import { applyRetention, createMissingClaims, hasStaleClaim, type ClaimLookup } from "./storage.ts";

/** A StatefulSet with its pods, claims and revisions, as one pass sees them. */
export interface StatefulSetState extends ClaimLookup {
  readonly byOrdinal: ReadonlyMap<number, Pod>;
  /** The status's `currentRevision`, which a rollout leaves. `latest` is its `updateRevision`. */
  readonly current: ControllerRevision;
  readonly latest: ControllerRevision;
  /** Whether the pod exists, is available and is not terminating. */
  readonly isHealthy: (pod: Pod | undefined) => boolean;
}

function reported(set: StatefulSet, verb: "Create" | "Delete", podName: string, action: Action): Action {
  const what = `${verb.toLowerCase()} Pod ${podName} in StatefulSet ${set.metadata.name}`;
  return {
    ...action,
    onDone: () => [event(set, normal(`Successful${verb}`, `${what} successful`))],
    onRefused: (message) => [event(set, warning(`Failed${verb}`, `${what} failed error: ${message}`))],
  };
}

const deletePod = (set: StatefulSet, pod: Pod): Action[] =>
  isTerminating(pod) ? [] : [reported(set, "Delete", pod.metadata.name, remove(pods, pod))];

function revisionAt({ set, current, latest }: StatefulSetState, ordinal: number): ControllerRevision {
  const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
  const heldBack = rollingUpdate ? rollingUpdate.partition : set.status.currentReplicas;
  return type === "RollingUpdate" && ordinal < firstOrdinalOf(set) + (heldBack ?? 0) ? current : latest;
}

/** Creates, repairs or replaces the pod of one wanted ordinal, whatever its revision. */
function syncOrdinal(state: StatefulSetState, ordinal: number): Action[] {
  const { set, byOrdinal } = state;
  const pod = byOrdinal.get(ordinal);
  if (!pod) {
    if (hasStaleClaim(state, ordinal)) return [];
    const creation = create(pods, podAt(set, ordinal, revisionAt(state, ordinal)));
    return [
      ...createMissingClaims(state, ordinal),
      reported(set, "Create", podNameOf(set, ordinal), creation),
    ];
  }
  if (isTerminating(pod) || isPodFinished(pod)) return deletePod(set, pod);
  const labels = identityLabels(set, ordinal);
  return [
    ...(pod.status.phase === "Pending" ? createMissingClaims(state, ordinal) : []),
    ...(hasLabels(labels, pod.metadata.labels) ? [] : [patchMetadata(pods, pod, { labels })]),
  ];
}

/** The pods whose ordinals are no longer wanted, highest first. */
const condemnedPods = ({ set, byOrdinal }: StatefulSetState): Pod[] =>
  [...byOrdinal]
    .filter(([ordinal]) => !isWanted(set, ordinal))
    .sort(([a], [b]) => b - a)
    .map(([, pod]) => pod);

/** Replaces the highest outdated pod, once all above it are healthy. */
function rollingUpdateStep({ set, byOrdinal, latest, isHealthy }: StatefulSetState): Action[] {
  const { replicas = 1, updateStrategy } = set.spec;
  if (updateStrategy?.type === "OnDelete") return [];
  for (let position = replicas - 1; position >= (updateStrategy?.rollingUpdate?.partition ?? 0); position--) {
    const pod = byOrdinal.get(firstOrdinalOf(set) + position);
    if (pod && !isPodFinished(pod) && revisionLabelOf(pod) !== latest.metadata.name)
      return deletePod(set, pod);
    if (!isHealthy(pod)) break;
  }
  return [];
}

function stepInOrder(state: StatefulSetState): Action[] {
  const { set, byOrdinal, isHealthy } = state;
  const repairs: Action[] = [];
  for (let ordinal = firstOrdinalOf(set); isWanted(set, ordinal); ordinal++) {
    repairs.push(...syncOrdinal(state, ordinal));
    if (!isHealthy(byOrdinal.get(ordinal))) return repairs;
  }
  const [highest, ...lower] = condemnedPods(state);
  if (!highest) return [...repairs, ...rollingUpdateStep(state)];
  // An unhealthy pod is deleted only if no lower condemned pod is unhealthy too.
  const mayGo = isHealthy(highest) || lower.every(isHealthy);
  return [...repairs, ...(mayGo ? deletePod(set, highest) : [])];
}

function stepInParallel(state: StatefulSetState): Action[] {
  const { set } = state;
  const synced: Action[] = [];
  for (let ordinal = firstOrdinalOf(set); isWanted(set, ordinal) && synced.length < MAX_BURST; ordinal++) {
    const actions = syncOrdinal(state, ordinal);
    if (actions.length > 0) synced.push(inOrder(actions));
  }
  const deletions = condemnedPods(state).flatMap((pod) => deletePod(set, pod));
  return [slowStart(synced), ...together(deletions.slice(0, MAX_BURST)), ...rollingUpdateStep(state)];
}

export function nextSteps(state: StatefulSetState): Action[] {
  const { set, byOrdinal } = state;
  // Owners change first, so that a pod is never deleted before its claims say what becomes of them.
  const retention = [...byOrdinal].flatMap(([ordinal, pod]) => applyRetention(state, ordinal, pod));
  const step = set.spec.podManagementPolicy === "Parallel" ? stepInParallel : stepInOrder;
  return [...together(retention), ...step(state)];
}
