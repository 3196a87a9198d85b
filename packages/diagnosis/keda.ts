// Diagnoses KEDA's ScaledObjects and ScaledJobs, from their conditions and their last poll.
import { plural } from "#base/words";
import { findCondition, isConditionTrue } from "#kube/conditions";
import {
  isAnnotated,
  isPaused,
  KEDA_ANNOTATIONS,
  maxReplicasOf,
  pollLogNameOf,
  restingReplicasOf,
  scaleTargetOf,
  type Scalable,
  type ScaledJob,
  type ScaledObject,
  type TriggerReading,
} from "#kube/keda/objects";
import { malformedFieldOf } from "#kube/keda/shape";
import { controllerOf } from "#kube/meta";
import type { HorizontalPodAutoscaler } from "#kube/types";
import type { DecisionRecord } from "#protocol/messages/hpa-decisions";
import { autoscalerFindings, type AutoscalerFields } from "./autoscalers.ts";
import { componentFindings } from "./components.ts";
import { asWarning, pathStepOf, stuck, waiting, warning, withPathPrefix } from "./finding.ts";
import type { Assessment, Finding } from "./finding.ts";
import { describeDecision, readingText } from "./hpa-decision-text.ts";
import { diagnoseJob } from "./jobs.ts";
import { quoteCondition } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** KEDA undoes any change to its HPA, so advice names the ScaledObject's fields. */
const FIELDS: AutoscalerFields = {
  maximum: "maxReplicaCount",
  behavior: "advanced.horizontalPodAutoscalerConfig.behavior",
  oneContainer: "give its trigger the containerName of the main container",
};

const PAUSES = [
  [KEDA_ANNOTATIONS.pausedScaleIn, "Scaling in is paused"],
  [KEDA_ANNOTATIONS.pausedScaleOut, "Scaling out is paused"],
] as const;

const lastPollOf = (view: SnapshotView, kind: string, { metadata }: Scalable): DecisionRecord | undefined =>
  view.snapshot.decisions?.findLast(
    ({ namespace, name }) => namespace === metadata.namespace && name === pollLogNameOf(kind, metadata.name),
  );

function pollEvidence(poll: DecisionRecord | undefined): string[] {
  const text = poll && describeDecision(poll);
  return text ? [`its last poll: ${text.summary}`, ...text.steps] : [];
}

/** The reason why KEDA does not poll the object's triggers, if it does not. */
function stoppedFinding(object: Scalable): Finding | undefined {
  const ready = findCondition(object.status?.conditions, "Ready");
  if (!ready?.reason) {
    const change = "If your own KEDA operator runs here, read its log.";
    return waiting("not-reconciled", "KEDA has not acted on it yet", [], [change]);
  }
  if (ready.reason.endsWith("CheckFailed")) {
    const change = "Correct what the message names.";
    return stuck("keda-refused", "KEDA refuses it, and scales nothing", [quoteCondition(ready)], [change]);
  }
  if (!isPaused(object)) return undefined;
  const { annotations = {} } = object.metadata;
  const names = [KEDA_ANNOTATIONS.paused, KEDA_ANNOTATIONS.pausedReplicas].filter(
    (name) => name in annotations,
  );
  const evidence = names.map((name) => `it has the annotation ${name}: ${annotations[name]}`);
  return warning("keda-paused", "KEDA's scaling is paused", evidence, [`Remove ${names.join(" and ")}.`]);
}

const changeFor = ({ needsValueAs }: TriggerReading): string =>
  needsValueAs === undefined
    ? "Bring its source back, or correct the trigger's address and credentials."
    : `Give it a value with \`kubedrill metric set ${needsValueAs} VALUE\`, or with a drill's queue or metric step.`;

function failureFindings(view: SnapshotView, object: Scalable): Finding[] {
  const { conditions, kubedrillReadings: readings, kubedrillProblems: problems = [] } = object.status ?? {};
  const ready = findCondition(conditions, "Ready");
  const failed = readings?.filter(({ error }) => error !== undefined) ?? [];
  const isFallingBack = isConditionTrue(conditions, "Fallback");
  if (failed.length === 0 && !isFallingBack && ready?.status === "True") {
    const summary = "Some of its credentials cannot be found";
    const change = "Create what is missing, or correct the reference.";
    return problems.length > 0 ? [warning("trigger-failed", summary, problems, [change])] : [];
  }
  // A real operator leaves no readings, and tells the error only in an event.
  const evidence = readings
    ? [...failed.map(readingText), ...problems]
    : [quoteCondition(ready), view.quote(view.event(object, ["KEDAScalerFailed"]))];
  const changes = readings ? failed.map(changeFor) : ["Correct what the event names."];
  if (isFallingBack)
    return [warning("trigger-failed", "A trigger fails, so the fallback sets the count", evidence, changes)];
  return isConditionTrue(conditions, "Active")
    ? [warning("trigger-failed", "A trigger fails, so only the others can add pods", evidence, changes)]
    : [stuck("trigger-failed", "A trigger fails, so KEDA leaves the count as it is", evidence, changes)];
}

function givenValueFindings({ status }: Scalable): Finding[] {
  const given = status?.kubedrillReadings?.filter(({ givenAs }) => givenAs !== undefined) ?? [];
  const summary = "A trigger reads a given value, and not its real source";
  return given.length > 0 ? [warning("trigger-stand-in", summary, given.map(readingText))] : [];
}

function restFindings(view: SnapshotView, object: ScaledObject, hpa?: HorizontalPodAutoscaler): Finding[] {
  const poll = lastPollOf(view, "ScaledObject", object);
  const active = findCondition(object.status?.conditions, "Active");
  const evidence = poll ? pollEvidence(poll) : [quoteCondition(active)];
  if (active?.reason === "ScalerCooldown") {
    const summary = `No trigger is active, and KEDA scales to ${restingReplicasOf(object)} once its cooldown ends`;
    return [waiting("keda-cooldown", summary, evidence, ["For a shorter wait, lower cooldownPeriod."])];
  }
  const isAtZero = poll ? poll.desired === 0 : hpa?.status.desiredReplicas === 0;
  if (active?.status !== "False" || !isAtZero) return [];
  const change = `It gets pods once a trigger is above its activation threshold. To keep some, ${object.spec.idleReplicaCount === undefined ? "raise minReplicaCount" : "remove idleReplicaCount"}.`;
  return [warning("keda-at-zero", "KEDA keeps it at zero, as no trigger is active", evidence, [change])];
}

function findingsOfScaledObject(view: SnapshotView, object: ScaledObject): Finding[] {
  const stopped = stoppedFinding(object);
  if (stopped) return [stopped];
  const [hpa] = view.ownedBy("autoscalers", object);
  const failures = failureFindings(view, object);
  const isFailing = failures.some(({ summary }) => summary.startsWith("A trigger fails"));
  // An HPA is off while its target is at zero, and blind to a failing trigger. Both are said better here.
  const ofHpa = (hpa ? autoscalerFindings(view, hpa, FIELDS) : []).filter(
    ({ cause }) => cause !== "hpa-off" && !(isFailing && cause === "hpa-blind"),
  );
  return [
    ...failures,
    ...PAUSES.filter(([name]) => isAnnotated(object, name)).map(([name, summary]) =>
      warning("keda-paused", summary, [], [`Remove the annotation ${name}.`]),
    ),
    ...(isFailing ? [] : restFindings(view, object, hpa)),
    ...ofHpa,
    ...givenValueFindings(object),
  ];
}

function activityOf(object: Scalable): string {
  if (isPaused(object)) return "it is paused";
  return isConditionTrue(object.status?.conditions, "Active") ? "it is active" : "it is not active";
}

function assessMalformed(object: Scalable): Assessment | undefined {
  const field = malformedFieldOf(object);
  if (field === undefined) return undefined;
  const evidence = `${field} is missing, or is not of the type that KEDA gives it`;
  const finding = stuck(
    "keda-refused",
    `It is not a valid ${object.kind}`,
    [evidence],
    [`Correct ${field}.`],
  );
  return { standing: "it scales nothing", findings: [finding] };
}

export function diagnoseScaledObject(view: SnapshotView, object: ScaledObject): Assessment {
  const malformed = assessMalformed(object);
  if (malformed) return malformed;
  const { kind, name } = scaleTargetOf(object);
  const range = `${restingReplicasOf(object)} to ${maxReplicasOf(object)}`;
  return {
    standing: `${activityOf(object)}, and keeps ${kind} ${name} in a range of ${range}`,
    findings: [...componentFindings(view, "hpa"), ...findingsOfScaledObject(view, object)],
  };
}

export function scaledObjectOwning(
  view: SnapshotView,
  hpa: HorizontalPodAutoscaler,
): ScaledObject | undefined {
  const uid = controllerOf(hpa)?.uid;
  return uid
    ? view.inNamespaceOf("scaledObjects", hpa).find(({ metadata }) => metadata.uid === uid)
    : undefined;
}

export function diagnoseScaledJob(view: SnapshotView, object: ScaledJob): Assessment {
  const malformed = assessMalformed(object);
  if (malformed) return malformed;
  const jobs = view
    .ownedBy("jobs", object)
    .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
  const unfinished = jobs.filter(({ status }) =>
    ["Complete", "Failed"].every((type) => !isConditionTrue(status.conditions, type)),
  );
  // A Job that has failed blocks nothing, as the next poll makes another.
  const ofJobs = (unfinished.length > 0 ? unfinished.slice(0, 1) : jobs.slice(-1)).flatMap((job) =>
    withPathPrefix(pathStepOf("job", job), diagnoseJob(view, job).findings).map((finding) =>
      unfinished.length > 0 ? finding : asWarning(finding),
    ),
  );
  const poll = lastPollOf(view, "ScaledJob", object);
  const limit = `It is limited by maxReplicaCount (${maxReplicasOf(object)})`;
  const limited = waiting("hpa-limited", limit, pollEvidence(poll), ["For more Jobs at once, raise it."]);
  const stopped = stoppedFinding(object);
  const own = stopped
    ? [stopped]
    : [
        ...failureFindings(view, object),
        ...(poll?.limitedBy === "TooManyReplicas" ? [limited] : []),
        ...givenValueFindings(object),
      ];
  return {
    standing: `${activityOf(object)}, and has ${plural(unfinished.length, "unfinished Job")}`,
    findings: [...componentFindings(view, "hpa"), ...own, ...ofJobs],
  };
}
