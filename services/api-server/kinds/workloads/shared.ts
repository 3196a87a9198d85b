// Validation, warnings and columns that the workload kinds share.
// Upstream: pkg/apis/apps/validation/validation.go.
import { formatSelector, isEmptySelector, matchesSelector } from "#kube/selectors";
import type { KubeObject, LabelSelector, PodTemplateSpec } from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import type { Column, KindRules, ScaleView } from "../kind-rules.ts";
import { checkPodTemplate } from "../pods/validate-spec.ts";
import { podSpecWarnings } from "../pods/warnings.ts";
import { selectorText, templateColumns, wide } from "../printing.ts";
import { nonNegative, oneOf, type Errors } from "../validation/fields.ts";
import { dnsLabel } from "../validation/formats.ts";
import { checkSelector, isMalformed } from "../validation/labels.ts";

interface WorkloadSpec {
  readonly replicas?: number;
  readonly selector?: LabelSelector;
  readonly template?: PodTemplateSpec;
}

export interface Workload extends KubeObject {
  readonly spec: WorkloadSpec;
  readonly status: object;
}

export function* checkOwnSelector({ selector }: WorkloadSpec, noun: string): Errors {
  if (!selector) yield required("spec.selector");
  else if (isEmptySelector(selector))
    yield invalid("spec.selector", selector, `empty selector is invalid for ${noun}`);
  yield* checkSelector("spec.selector", selector);
}

export function* checkSelected(path: string, { selector, template }: WorkloadSpec): Errors {
  const labels = template?.metadata?.labels;
  if (isMalformed(selector) || matchesSelector(selector, labels)) return;
  yield invalid(`${path}.template.metadata.labels`, labels, "`selector` does not match template `labels`");
}

/** Validates a Deployment's or ReplicaSet's template. If the selector is malformed, Kubernetes reports only that. */
export const checkReplicaTemplate = (spec: WorkloadSpec): Errors =>
  isMalformed(spec.selector)
    ? [invalid("spec.selector", spec.selector, "invalid label selector")]
    : checkLongRunningTemplate(spec, "ReplicaSet");

/** Validates the template of pods that run until they are deleted. `kind` is the kind that the message names. */
export function* checkLongRunningTemplate(spec: WorkloadSpec, kind: string): Errors {
  const podSpec = spec.template?.spec;
  yield* checkSelected("spec", spec);
  yield* checkPodTemplate("spec.template", spec.template);
  yield* oneOf("spec.template.spec.restartPolicy", podSpec?.restartPolicy, ["Always"]);
  if (podSpec?.activeDeadlineSeconds === undefined) return;
  yield forbidden(
    "spec.template.spec.activeDeadlineSeconds",
    `activeDeadlineSeconds in ${kind} is not Supported`,
  );
}

/** Checks that no count is negative, and that no count of some replicas exceeds the count of all. */
function* checkStatusCounts(status: object): Errors {
  const counts = new Map(
    Object.entries(status).filter((entry): entry is [string, number] => typeof entry[1] === "number"),
  );
  for (const [field, count] of counts) yield* nonNegative(`status.${field}`, count);
  for (const part of ["updated", "current", "fullyLabeled", "ready", "available"]) {
    const count = counts.get(`${part}Replicas`) ?? 0;
    if (count <= (counts.get("replicas") ?? 0)) continue;
    yield invalid(`status.${part}Replicas`, count, "cannot be greater than status.replicas");
  }
  const available = counts.get("availableReplicas") ?? 0;
  if (available > (counts.get("readyReplicas") ?? 0)) {
    yield invalid("status.availableReplicas", available, "cannot be greater than readyReplicas");
  }
}

/**
 * Makes a `validate` rule that checks the status on a status update, and the spec on any other write. Neither write
 * can change the other part.
 */
export const validateSpecOrStatus =
  <T extends KubeObject & { readonly status: object }>(
    check: (object: T, old: T | undefined) => Errors,
  ): KindRules<T>["validate"] =>
  (object, old, { subresource }) => [
    ...(subresource === "status" ? checkStatusCounts(object.status) : check(object, old)),
  ];

export function hostnameWarnings({ metadata }: KubeObject, usedIn = "Pod names and hostnames"): string[] {
  const problems = dnsLabel(metadata.name).join(" ");
  const risk = `this is used in ${usedIn}, which can result in surprising behavior`;
  return problems ? [`metadata.name: ${risk}; a DNS label is recommended: [${problems}]`] : [];
}

export const templateWarnings = ({ spec }: { readonly spec: Pick<WorkloadSpec, "template"> }): string[] =>
  podSpecWarnings("spec.template.spec", spec.template?.spec);

export const scaleOf = ({
  spec,
  status,
}: {
  spec: WorkloadSpec;
  status: { replicas?: number };
}): ScaleView => ({
  specReplicas: spec.replicas ?? 0,
  statusReplicas: status.replicas ?? 0,
  selector: formatSelector(spec.selector ?? {}),
});

export const containerColumns = templateColumns<{ readonly spec: Pick<WorkloadSpec, "template"> }>(
  ({ spec }) => spec.template,
);
export const selectorColumn: Column<Workload> = wide("Selector", ({ spec }) => selectorText(spec.selector));
