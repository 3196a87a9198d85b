// Diagnoses HorizontalPodAutoscalers from the conditions that pkg/controller/podautoscaler/horizontal.go sets.
import { plural } from "#base/words";
import { findCondition } from "#kube/conditions";
import type { HorizontalPodAutoscaler, KubeObject } from "#kube/types";
import { componentFindings } from "./components.ts";
import { stuck, waiting, warning, type Assessment, type Finding } from "./finding.ts";
import { describeDecision } from "./hpa-decision-text.ts";
import { quoteCondition } from "./phrases.ts";
import type { SnapshotView } from "./snapshot-view.ts";

/** How advice names an HPA's settings, which may be set through the object that owns it. */
export interface AutoscalerFields {
  readonly maximum: string;
  readonly behavior: string;
  /** The way to scale on one container's usage. */
  readonly oneContainer: string;
}

const OWN_FIELDS: AutoscalerFields = {
  maximum: "maxReplicas",
  behavior: "behavior",
  oneContainer: "scale on a ContainerResource metric of the main container",
};

/** Two samples at the slowest usual resolution, and the pass after them. */
const WARM_UP_MS = 150_000;

function metricFailureFinding(
  hpa: HorizontalPodAutoscaler,
  message: string,
  evidence: (string | undefined)[],
  fields: AutoscalerFields,
): Finding {
  const [, resource, container] = /missing request for (\S+)(?: in container (\S+))?/.exec(message) ?? [];
  if (resource !== undefined) {
    const which = container ? `container ${container}` : "a container";
    return stuck(
      "hpa-blind",
      `The autoscaler cannot compute utilization: ${which} has no ${resource} request`,
      evidence,
      [`Set resources.requests.${resource} on ${which}, or ${fields.oneContainer}.`],
    );
  }
  if (/(no metrics returned from resource|did not receive metrics|no pods returned)/.test(message)) {
    return waiting("hpa-blind", "The autoscaler has no usage from ready pods yet", evidence, [
      "Usage arrives a metrics period or two after a pod is ready.",
    ]);
  }
  const isExternal = hpa.spec.metrics?.some(({ type }) => type === "External");
  return stuck("hpa-blind", "The autoscaler cannot compute a replica count", evidence, [
    `Correct what the message names${isExternal ? ", or give the external metric a value with `kubedrill metric`" : ""}.`,
  ]);
}

/** Whether the count could move once a window ends. At its minimum an idle HPA is "stabilized" too, and waits for nothing. */
function canMove({ spec, status }: HorizontalPodAutoscaler, window: string): boolean {
  const { minReplicas = 1, maxReplicas } = spec;
  const { desiredReplicas } = status;
  return window === "ScaleUpStabilized" ? desiredReplicas < maxReplicas : desiredReplicas > minReplicas;
}

/** Whether a finding only says that a new autoscaler has yet to make a pass or get a sample, as every new one does. */
export const isWarmingUp = (view: SnapshotView, { metadata }: KubeObject, finding: Finding): boolean =>
  finding.severity === "waiting" &&
  (finding.cause === "not-reconciled" || finding.cause === "hpa-blind") &&
  view.msSince(metadata.creationTimestamp) < WARM_UP_MS;

export function autoscalerFindings(
  view: SnapshotView,
  hpa: HorizontalPodAutoscaler,
  fields = OWN_FIELDS,
): Finding[] {
  const { metadata, spec, status } = hpa;
  const decision = view.snapshot.decisions?.findLast(
    ({ namespace, name }) => namespace === metadata.namespace && name === metadata.name,
  );
  const text = decision && describeDecision(decision);
  const arithmetic = text ? [`its last pass: ${text.summary}`, ...text.steps] : [];
  const [able, active, limited] = ["AbleToScale", "ScalingActive", "ScalingLimited"].map((type) =>
    findCondition(status.conditions, type),
  );
  if (!able) return [waiting("not-reconciled", "The autoscaler has made no pass yet")];
  if (able.status === "False") {
    const { kind, name } = spec.scaleTargetRef;
    const change = "Correct spec.scaleTargetRef, or create its target.";
    return [
      stuck("hpa-off", `The autoscaler cannot scale ${kind} ${name}`, [quoteCondition(able)], [change]),
    ];
  }
  if (active?.reason === "ScalingDisabled") {
    const summary = "The autoscaler is off while its target has 0 replicas";
    return [stuck("hpa-off", summary, [quoteCondition(active)], ["Scale the target to 1 or more."])];
  }
  if (active?.status === "False")
    return [metricFailureFinding(hpa, active.message ?? "", [quoteCondition(active)], fields)];

  const findings: Finding[] = [];
  const failed = decision?.metrics?.flatMap((metric) => ("error" in metric ? [metric.error] : [])) ?? [];
  if (failed.length > 0) {
    const summary = "The autoscaler cannot read one of its metrics, so it will not scale down";
    findings.push(warning("hpa-blind", summary, arithmetic, ["Fix or remove that metric."]));
  }
  const evidence = [quoteCondition(limited), ...arithmetic];
  if (limited?.status === "True" && limited.reason === "TooManyReplicas") {
    const asked = decision?.proposed === undefined ? "" : `: the metrics ask for ${decision.proposed}`;
    const summary = `The autoscaler is limited by ${fields.maximum} (${spec.maxReplicas})`;
    findings.push(stuck("hpa-limited", summary, evidence, [`Raise ${fields.maximum}${asked}.`]));
  } else if (limited?.status === "True" && limited.reason?.startsWith("Scale")) {
    const side = limited.reason === "ScaleUpLimit" ? "scaleUp" : "scaleDown";
    const summary = `The autoscaler is limited by its ${side} policies`;
    findings.push(
      waiting("hpa-limited", summary, evidence, [
        `For larger steps, widen ${fields.behavior}.${side}.policies.`,
      ]),
    );
  } else if (able.reason?.endsWith("Stabilized") && canMove(hpa, able.reason)) {
    const side = able.reason === "ScaleUpStabilized" ? "scaleUp" : "scaleDown";
    const summary = `The autoscaler is waiting out its ${side} stabilization window`;
    const change = `For a shorter wait, lower ${fields.behavior}.${side}.stabilizationWindowSeconds.`;
    findings.push(waiting("hpa-limited", summary, [quoteCondition(able), ...arithmetic], [change]));
  }
  return findings;
}

export function diagnoseAutoscaler(view: SnapshotView, hpa: HorizontalPodAutoscaler): Assessment {
  const { minReplicas = 1, maxReplicas } = hpa.spec;
  return {
    standing: `${plural(hpa.status.currentReplicas ?? 0, "replica")}, in a range of ${minReplicas} to ${maxReplicas}`,
    findings: [...componentFindings(view, "hpa"), ...autoscalerFindings(view, hpa)],
  };
}
