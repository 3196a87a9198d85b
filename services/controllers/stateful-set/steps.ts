// Which of a StatefulSet's pods to create or delete next. A name is never reused until its pod has
// left the store, and nothing here forces a pod out: that is what keeps two of one name from running.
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
import { applyRetention, createMissingClaims, hasDoomedClaim, type Storage } from "./storage.ts";

export interface Members extends Storage {
  readonly byOrdinal: ReadonlyMap<number, Pod>;
  /** The revision that a rollout is leaving, and the one it is going to. */
  readonly current: ControllerRevision;
  readonly latest: ControllerRevision;
  /** Available, and not terminating. */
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

function revisionAt({ set, current, latest }: Members, ordinal: number): ControllerRevision {
  const { type, rollingUpdate } = set.spec.updateStrategy ?? {};
  const heldBack = rollingUpdate ? rollingUpdate.partition : set.status.currentReplicas;
  return type === "RollingUpdate" && ordinal < firstOrdinalOf(set) + (heldBack ?? 0) ? current : latest;
}

/** What one wanted ordinal needs, whatever its revision. */
function tend(members: Members, ordinal: number): Action[] {
  const { set, byOrdinal } = members;
  const pod = byOrdinal.get(ordinal);
  if (!pod) {
    if (hasDoomedClaim(members, ordinal)) return [];
    const creation = create(pods, podAt(set, ordinal, revisionAt(members, ordinal)));
    return [
      ...createMissingClaims(members, ordinal),
      reported(set, "Create", podNameOf(set, ordinal), creation),
    ];
  }
  if (isTerminating(pod) || isPodFinished(pod)) return deletePod(set, pod);
  const labels = identityLabels(set, ordinal);
  return [
    ...(pod.status.phase === "Pending" ? createMissingClaims(members, ordinal) : []),
    ...(hasLabels(labels, pod.metadata.labels) ? [] : [patchMetadata(pods, pod, { labels })]),
  ];
}

/** Highest first. */
const surplusOf = ({ set, byOrdinal }: Members): Pod[] =>
  [...byOrdinal]
    .filter(([ordinal]) => !isWanted(set, ordinal))
    .sort(([a], [b]) => b - a)
    .map(([, pod]) => pod);

/** Replaces the highest outdated pod, once all above it are healthy. */
function roll({ set, byOrdinal, latest, isHealthy }: Members): Action[] {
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

function stepInOrder(members: Members): Action[] {
  const { set, byOrdinal, isHealthy } = members;
  const repairs: Action[] = [];
  for (let ordinal = firstOrdinalOf(set); isWanted(set, ordinal); ordinal++) {
    repairs.push(...tend(members, ordinal));
    if (!isHealthy(byOrdinal.get(ordinal))) return repairs;
  }
  const [highest, ...lower] = surplusOf(members);
  if (!highest) return [...repairs, ...roll(members)];
  // An unhealthy pod goes only if it is the lowest such.
  const mayGo = isHealthy(highest) || lower.every(isHealthy);
  return [...repairs, ...(mayGo ? deletePod(set, highest) : [])];
}

function stepInParallel(members: Members): Action[] {
  const { set } = members;
  const tended: Action[] = [];
  for (let ordinal = firstOrdinalOf(set); isWanted(set, ordinal) && tended.length < MAX_BURST; ordinal++) {
    const actions = tend(members, ordinal);
    if (actions.length > 0) tended.push(inOrder(actions));
  }
  const deletions = surplusOf(members).flatMap((pod) => deletePod(set, pod));
  return [slowStart(tended), ...together(deletions.slice(0, MAX_BURST)), ...roll(members)];
}

export function nextSteps(members: Members): Action[] {
  const { set, byOrdinal } = members;
  // Owners change first, so that a pod is never deleted before its claims say what becomes of them.
  const retention = [...byOrdinal].flatMap(([ordinal, pod]) => applyRetention(members, ordinal, pod));
  const step = set.spec.podManagementPolicy === "Parallel" ? stepInParallel : stepInOrder;
  return [...together(retention), ...step(members)];
}
