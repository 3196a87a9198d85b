import type { Moment } from "#base/time";
import { normal, warning } from "#component/event-recorder";
import { findCondition } from "#kube/conditions";
import { isTerminating, sameJson } from "#kube/meta";
import { deployments, replicaSets } from "#kube/resources";
import type { Deployment, DeploymentStatus, Labels, ReplicaSet } from "#kube/types";
import { REVISION_ANNOTATION } from "#kube/well-known";
import { create, event, remove, setStatus, update, type Action } from "../shared/actions.ts";
import { controlledAmong, planClaims, type Kinship } from "../shared/claims.ts";
import type { Decision } from "../shared/context.ts";
import { draftReplicaSet, expiredRevisions, refreshed, sizeAnnotations } from "./revisions.ts";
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

export const DEPLOYMENT: Kinship<Deployment, ReplicaSet> = {
  owners: deployments,
  dependents: replicaSets,
  selectorOf: ({ spec }) => spec.selector,
};

export interface Observed {
  readonly deployment: Deployment;
  /** Its ReplicaSets, and orphans that match. */
  readonly candidates: readonly ReplicaSet[];
  /** Whether any ReplicaSet of the namespace has this name. */
  readonly isNameTaken: (name: string) => boolean;
  /** Whether any of its pods has yet to finish, terminating ones included. */
  readonly hasLivePods: (set: ReplicaSet) => boolean;
}

/** One step. Each write prompts another pass, which takes the next. */
export function planDeployment(observed: Observed, now: Moment): Decision {
  const { deployment: stored, candidates } = observed;
  const claims = planClaims(DEPLOYMENT, stored, candidates);
  if (claims.length > 0) return { actions: claims };

  const rollout = rolloutOf(stored, controlledAmong(stored, candidates));
  if (isTerminating(stored)) return { actions: report(stored, countedStatus(rollout, now)) };

  const notes = catchUp(rollout, now);
  if (notes.length > 0) return { actions: notes };

  const { paused } = stored.spec;
  if (paused || wasRescaled(rollout)) {
    const scaling = resize(rollout, rescale(rollout));
    if (scaling.length > 0) return { actions: scaling };
    return { actions: [...(paused ? forget(rollout) : []), ...report(stored, countedStatus(rollout, now))] };
  }

  const step = nextStep(rollout, observed, now);
  if (step.length > 0) return { actions: step };
  const status = rolloutStatus(rollout, now);
  return {
    actions: [...(isComplete(rollout, status) ? forget(rollout) : []), ...report(stored, status)],
    wakeIn: deadlineLeft({ ...stored, status }, now),
  };
}

/** Records a pause, a resumption or a change of current revision, before anything acts on it. */
function catchUp(rollout: Rollout, now: Moment): Action[] {
  const { deployment, current } = rollout;
  const status = withPauseNoted(deployment, now);
  if (!current) return report(deployment, status);

  const wanted = refreshed(rollout, current);
  if (!sameJson(wanted, current)) return [update(replicaSets, wanted)];
  const found = findCondition(status.conditions, "Progressing")
    ? status
    : withProgress(
        deployment,
        ["True", "FoundNewReplicaSet", `Found new replica set "${current.metadata.name}"`],
        now,
      );
  return report(deployment, found, current.metadata.annotations);
}

function nextStep(rollout: Rollout, observed: Observed, now: Moment): Action[] {
  const { current, old, sets, rolling, desired } = rollout;
  // Until a ReplicaSet has seen its new size, its status says nothing about the pods it will have.
  if (!sets.every(isObserved)) return [];
  if (
    !rolling &&
    old.some((set) => sizeOf(set) > 0 || set.status.replicas > 0 || observed.hasLivePods(set))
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
    return report(deployment, {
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
        ...report(deployment, created, annotations),
      ],
      onRefused(cause) {
        const reason = "ReplicaSetCreateError";
        const message = `Failed to create new replica set "${name}": ${cause}`;
        const failed = withProgress(deployment, ["False", reason, message], now);
        return [event(deployment, warning(reason, message)), ...report(deployment, failed)];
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

const forget = (rollout: Rollout): Action[] =>
  expiredRevisions(rollout).map((set) => remove(replicaSets, set));

/** The revision goes with the status: written any other way, an annotation would raise the generation. */
function report(deployment: Deployment, status: DeploymentStatus, ofCurrent?: Labels): Action[] {
  const { metadata } = deployment;
  const revision = ofCurrent?.[REVISION_ANNOTATION];
  if (!revision || revision === metadata.annotations?.[REVISION_ANNOTATION])
    return setStatus(deployments, deployment, status);
  const annotations = { ...metadata.annotations, [REVISION_ANNOTATION]: revision };
  return [update(deployments, { ...deployment, metadata: { ...metadata, annotations }, status }, "status")];
}
