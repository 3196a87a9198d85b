// Plans one pass over a Deployment.
// Upstream: pkg/controller/deployment/deployment_controller.go.
import type { Moment } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { findCondition } from "#kube/conditions";
import { isTerminating, sameJson } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { deployments, replicaSets } from "#kube/resources";
import type { Deployment, DeploymentStatus, Labels, Pod, ReplicaSet } from "#kube/types";
import { REVISION_ANNOTATION } from "#kube/well-known";
import { create, event, remove, setStatus, update, type Action } from "../shared/actions.ts";
import { controlledAmong, planOwnership, type OwnerRelation } from "../shared/ownership.ts";
import type { ActionPlan } from "../shared/context.ts";
import { lastInitMs } from "./progress-deadline.ts";
import { draftReplicaSet, expiredRevisions, syncedReplicaSet, sizeAnnotations } from "./revisions.ts";
import { isObserved, rolloutOf, sizeOf, type Resize, type Rollout } from "./rollout.ts";
import { rescale, wasRescaled } from "./scaling.ts";
import {
  countedStatus,
  deadlineLeft,
  isComplete,
  rolloutStatus,
  withPauseNoted,
  withProgress,
} from "./status.ts";
import { allowedSize, emptyOld, rollingStep } from "./strategies.ts";

export const DEPLOYMENT: OwnerRelation<Deployment, ReplicaSet> = {
  owners: deployments,
  dependents: replicaSets,
  selectorOf: ({ spec }) => spec.selector,
};

export interface Observed {
  readonly deployment: Deployment;
  /** The Deployment's ReplicaSets, and the orphans that match its selector. */
  readonly candidates: readonly ReplicaSet[];
  /** Whether any ReplicaSet of the namespace has this name. */
  readonly isNameTaken: (name: string) => boolean;
  /** The pods of a ReplicaSet, terminating and finished ones included. */
  readonly podsOf: (set: ReplicaSet) => readonly Pod[];
}

/** Plans the next step of a Deployment. Each write triggers another pass, which takes the step after. */
export function planDeployment(observed: Observed, now: Moment): ActionPlan {
  const { deployment: stored, candidates } = observed;
  const ownership = planOwnership(DEPLOYMENT, stored, candidates);
  if (ownership.length > 0) return { actions: ownership };

  const rollout = rolloutOf(stored, controlledAmong(stored, candidates));
  if (isTerminating(stored)) return { actions: writeStatus(stored, countedStatus(rollout, now)) };

  const updates = syncRevisionAndPause(rollout, now);
  if (updates.length > 0) return { actions: updates };

  const { paused } = stored.spec;
  if (paused || wasRescaled(rollout)) {
    const scaling = resize(rollout, rescale(rollout));
    if (scaling.length > 0) return { actions: scaling };
    return {
      actions: [
        ...(paused ? deleteExpiredRevisions(rollout) : []),
        ...writeStatus(stored, countedStatus(rollout, now)),
      ],
    };
  }

  const step = nextStep(rollout, observed, now);
  if (step.length > 0) return { actions: step };
  const { current } = rollout;
  const initMs = current?.spec.template?.spec?.initContainers ? lastInitMs(observed.podsOf(current), now) : 0;
  const status = rolloutStatus(rollout, now, initMs);
  return {
    actions: [
      ...(isComplete(rollout, status) ? deleteExpiredRevisions(rollout) : []),
      ...writeStatus(stored, status),
    ],
    wakeIn: deadlineLeft({ ...stored, status }, now, initMs),
  };
}

/** Records a pause, a resumption or a change of current revision, before anything acts on it. */
function syncRevisionAndPause(rollout: Rollout, now: Moment): Action[] {
  const { deployment, current } = rollout;
  const status = withPauseNoted(deployment, now);
  if (!current) return writeStatus(deployment, status);

  const wanted = syncedReplicaSet(rollout, current);
  if (!sameJson(wanted, current)) return [update(replicaSets, wanted)];
  const found = findCondition(status.conditions, "Progressing")
    ? status
    : withProgress(
        deployment,
        ["True", "FoundNewReplicaSet", `Found new replica set "${current.metadata.name}"`],
        now,
      );
  return writeStatus(deployment, found, current.metadata.annotations);
}

function nextStep(rollout: Rollout, observed: Observed, now: Moment): Action[] {
  const { current, old, sets, rolling, desired } = rollout;
  // Until a ReplicaSet has seen its new size, its status says nothing about the pods it will have.
  if (!sets.every(isObserved)) return [];
  if (
    !rolling &&
    old.some(
      (set) => sizeOf(set) > 0 || set.status.replicas > 0 || !observed.podsOf(set).every(isPodFinished),
    )
  ) {
    return resize(rollout, emptyOld(rollout));
  }
  if (!current) return createCurrent(rollout, observed, now);
  if (rolling) return resize(rollout, rollingStep(rollout, current));
  return resize(rollout, [{ set: current, replicas: desired }]);
}

function createCurrent(rollout: Rollout, { isNameTaken }: Observed, now: Moment): Action[] {
  const { deployment } = rollout;
  const replicas = allowedSize(rollout);
  const draft = draftReplicaSet(rollout, replicas);
  const { name, annotations } = draft.metadata;
  if (isNameTaken(name)) {
    return writeStatus(deployment, {
      ...deployment.status,
      collisionCount: (deployment.status.collisionCount ?? 0) + 1,
    });
  }
  const created = withProgress(
    deployment,
    ["True", "NewReplicaSetCreated", `Created new replica set "${name}"`],
    now,
  );
  return [
    {
      ...create(replicaSets, draft),
      onDone: () => [
        ...scalingEvent(deployment, name, 0, replicas),
        ...writeStatus(deployment, created, annotations),
      ],
      onRefused(cause) {
        const reason = "ReplicaSetCreateError";
        const message = `Failed to create new replica set "${name}": ${cause}`;
        const failed = withProgress(deployment, ["False", reason, message], now);
        return [event(deployment, warning(reason, message)), ...writeStatus(deployment, failed)];
      },
    },
  ];
}

function resize(rollout: Rollout, resizes: readonly Resize[]): Action[] {
  return resizes.flatMap(({ set, replicas }) => {
    const annotations = { ...set.metadata.annotations, ...sizeAnnotations(rollout) };
    if (replicas === sizeOf(set) && sameJson(annotations, set.metadata.annotations)) return [];
    return [
      update(replicaSets, {
        ...set,
        metadata: { ...set.metadata, annotations },
        spec: { ...set.spec, replicas },
      }),
      ...scalingEvent(rollout.deployment, set.metadata.name, sizeOf(set), replicas),
    ];
  });
}

function scalingEvent(deployment: Deployment, name: string, from: number, to: number): Action[] {
  const message = `Scaled ${to > from ? "up" : "down"} replica set ${name} from ${from} to ${to}`;
  return from === to ? [] : [event(deployment, normal("ScalingReplicaSet", message))];
}

const deleteExpiredRevisions = (rollout: Rollout): Action[] =>
  expiredRevisions(rollout).map((set) => remove(replicaSets, set));

/**
 * Writes the status, and the revision annotation with it. Written any other way, the annotation would raise the
 * generation.
 */
function writeStatus(deployment: Deployment, status: DeploymentStatus, ofCurrent?: Labels): Action[] {
  const { metadata } = deployment;
  const revision = ofCurrent?.[REVISION_ANNOTATION];
  if (!revision || revision === metadata.annotations?.[REVISION_ANNOTATION])
    return setStatus(deployments, deployment, status);
  const annotations = { ...metadata.annotations, [REVISION_ANNOTATION]: revision };
  return [update(deployments, { ...deployment, metadata: { ...metadata, annotations }, status }, "status")];
}
