import { plural } from "#base/words";
import { findCondition } from "#kube/conditions";
import { resolveCount } from "#kube/int-or-percent";
import { isTerminating, sameJson } from "#kube/meta";
import { isPodActive, withoutTemplateHash } from "#kube/pods";
import type { Deployment, Pod, ReplicaSet } from "#kube/types";
import {
  isBlocking,
  isStuck,
  pathStepOf,
  stuck,
  withPathPrefix,
  waiting,
  warning,
  type Assessment,
  type Finding,
} from "./finding.ts";
import {
  controllerFindings,
  podCountMismatch,
  withProgressFinding,
  readinessText,
  refusalFindings,
  rolloutText,
} from "./owners.ts";
import { kubectl, quoteCondition } from "./phrases.ts";
import { podFindings, replaceablePodFindings } from "./pods.ts";
import type { SnapshotView } from "./snapshot-view.ts";

const activePods = (view: SnapshotView, set: ReplicaSet): Pod[] =>
  view.ownedBy("pods", set).filter(isPodActive);

function setFindings(view: SnapshotView, set: ReplicaSet): Finding[] {
  const failure = findCondition(set.status.conditions, "ReplicaFailure");
  const isShort = activePods(view, set).length < (set.spec.replicas ?? 1);
  return [
    ...(isShort ? refusalFindings(view, set, failure?.message) : []),
    ...replaceablePodFindings(view, view.ownedBy("pods", set)),
  ];
}

export function diagnoseReplicaSet(view: SnapshotView, set: ReplicaSet): Assessment {
  const { replicas = 1 } = set.spec;
  const pods = activePods(view, set);
  const pendingWork = podCountMismatch(pods.length, replicas);
  const findings = [...controllerFindings(view, set, pendingWork), ...setFindings(view, set)];
  return { standing: readinessText(pods, replicas), findings: withProgressFinding(findings, pendingWork) };
}

export const podsOfDeployment = (view: SnapshotView, deployment: Deployment): Pod[] =>
  view.ownedBy("replicaSets", deployment).flatMap((set) => view.ownedBy("pods", set));

/** The finding on a rollout that has stalled, if it has. `causes` are the findings on the new pods. */
function stallFindings(deployment: Deployment, oldCount: number, causes: readonly Finding[]): Finding[] {
  const { metadata, spec, status } = deployment;
  const progress = findCondition(status.conditions, "Progressing");
  const isOverdue = progress?.reason === "ProgressDeadlineExceeded";
  if (!isOverdue && !(oldCount > 0 && causes.some(isStuck))) return [];
  const { maxUnavailable = "25%", maxSurge = "25%" } = spec.strategy?.rollingUpdate ?? {};
  const mayLose = resolveCount(maxUnavailable, spec.replicas ?? 1, "down");
  const needsRoom = causes.some(({ cause }) => cause === "no-fitting-node" || cause === "quota");
  const isRolling = oldCount > 0 && spec.strategy?.type !== "Recreate";
  return [
    stuck(
      "rollout-stalled",
      `The rollout has stalled${oldCount > 0 ? `, with ${plural(oldCount, "old pod")} left` : ""}`,
      [
        isOverdue && quoteCondition(progress),
        isRolling &&
          `maxUnavailable ${maxUnavailable} lets ${plural(mayLose, "pod")} be missing (maxSurge is ${maxSurge}), so old pods go only as new ones become available`,
      ],
      [
        isRolling &&
          needsRoom &&
          mayLose === 0 &&
          "If the old pods hold the room that the new ones need, set strategy.rollingUpdate.maxUnavailable to 1.",
        oldCount > 0 &&
          `Fix the new pods, or roll back with ${kubectl(deployment, `rollout undo deployment/${metadata.name}`)}. Kubernetes never rolls back by itself.`,
      ],
    ),
  ];
}

export function diagnoseDeployment(view: SnapshotView, deployment: Deployment): Assessment {
  const { metadata, spec, status } = deployment;
  const { replicas = 1, paused, minReadySeconds } = spec;
  const sets = view.ownedBy("replicaSets", deployment);
  const template = withoutTemplateHash(spec.template);
  const current = sets.find((set) => sameJson(withoutTemplateHash(set.spec.template), template));
  const oldSets = sets.filter((set) => set !== current);
  const pods = sets.flatMap((set) => activePods(view, set));
  const oldPods = oldSets.flatMap((set) => activePods(view, set));
  const oldCount = oldPods.length;
  const findingsOn = (set: ReplicaSet): Finding[] =>
    withPathPrefix(pathStepOf("replicaset", set), setFindings(view, set));
  const causes = current ? findingsOn(current) : [];
  const pendingWork =
    oldCount > 0
      ? `${plural(oldCount, "pod")} of an older template`
      : podCountMismatch(pods.length, replicas);
  const findings = [
    ...controllerFindings(view, deployment, pendingWork),
    ...causes,
    ...oldSets.flatMap(findingsOn),
  ];

  if (spec.strategy?.type === "Recreate" && pods.length === 0 && replicas > 0) {
    const terminating = oldSets.flatMap((set) => view.ownedBy("pods", set)).filter(isTerminating);
    const why = "strategy.type is Recreate, so no new pod starts until every old one is gone";
    findings.push(
      ...podFindings(view, terminating).map((each) => ({ ...each, evidence: [...each.evidence, why] })),
    );
  }
  if (paused) {
    const resume = `Run ${kubectl(deployment, `rollout resume deployment/${metadata.name}`)}.`;
    const report = pendingWork ? stuck : warning;
    findings.push(
      report("rollout-paused", "The rollout is paused", ["spec.paused is true", pendingWork], [resume]),
    );
  } else if (pendingWork || findings.some(isBlocking)) {
    findings.push(...stallFindings(deployment, oldCount, causes));
  }
  if (minReadySeconds && (status.availableReplicas ?? 0) < (status.readyReplicas ?? 0)) {
    const summary = `Ready pods count as available only after minReadySeconds (${minReadySeconds})`;
    findings.push(waiting("rolling-out", summary, [`${status.availableReplicas ?? 0} available`]));
  }
  return {
    standing: rolloutText(pods, oldPods, replicas),
    findings: withProgressFinding(findings, pendingWork),
  };
}
