// Upstream: pkg/registry/batch/job/strategy.go, pkg/apis/batch/validation/validation.go and
// pkg/apis/batch/v1/defaults.go.
import type { Moment } from "#base/time";
import { isConditionTrue } from "#kube/conditions";
import type { DeleteOptions, Job, Mutable, PodTemplateSpec } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { withTemplateDefaults } from "../pods/defaults.ts";
import { MAX_INT32 } from "../pods/validate-containers.ts";
import { humanDuration, table, text } from "../printing.ts";
import { isEmpty } from "../quantities.ts";
import { immutable, immutableFields, present, type Errors } from "../validation/fields.ts";
import { dnsLabel } from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import {
  checkSelected,
  containerColumns,
  hostnameWarnings,
  selectorColumn,
  templateWarnings,
  validateSpecOrStatus,
} from "../workloads/shared.ts";
import { checkJobSpec } from "./job-spec.ts";

const UID_LABEL = "batch.kubernetes.io/controller-uid";

function setDefaults({ metadata, spec }: Mutable<Job>): void {
  if (spec.parallelism === undefined) spec.completions ??= 1;
  spec.parallelism ??= 1;
  spec.backoffLimit ??= spec.backoffLimitPerIndex === undefined ? 6 : MAX_INT32;
  spec.completionMode ??= "NonIndexed";
  spec.suspend ??= false;
  spec.manualSelector ??= false;
  spec.podReplacementPolicy ??= spec.podFailurePolicy ? "Failed" : "TerminatingOrFailed";
  for (const rule of spec.podFailurePolicy?.rules ?? []) {
    for (const pattern of rule.onPodConditions ?? []) pattern.status ||= "True";
  }
  spec.template = withTemplateDefaults(spec.template);
  const labels = spec.template.metadata?.labels;
  if (labels && isEmpty(metadata.labels)) metadata.labels = { ...labels };
}

const generatedLabels = ({ metadata: { name, uid } }: Job): Record<string, string> => ({
  "job-name": name,
  "batch.kubernetes.io/job-name": name,
  "controller-uid": uid,
  [UID_LABEL]: uid,
});

/** Gives a Job a selector and labels made from its uid, so that it cannot match another Job's pods. */
function generateSelector(job: Mutable<Job>): void {
  const { metadata, spec } = job;
  const template = (spec.template.metadata ??= {});
  const inheritsLabels = JSON.stringify(metadata.labels) === JSON.stringify(template.labels);
  template.labels = { ...generatedLabels(job), ...template.labels };
  if (inheritsLabels) metadata.labels = { ...template.labels };
  spec.selector = {
    ...spec.selector,
    matchLabels: { [UID_LABEL]: metadata.uid, ...spec.selector?.matchLabels },
  };
}

function* checkGeneratedLabels(job: Job): Errors {
  const { selector, template } = job.spec;
  const labels = template.metadata?.labels;
  const generated = generatedLabels(job);
  for (const [key, value] of Object.entries(generated)) {
    if (labels?.[key] !== value)
      yield invalid(`spec.template.metadata.labels[${key}]`, labels, `must be '${value}'`);
  }
  if (Object.entries(selector?.matchLabels ?? {}).some(([key, value]) => generated[key] !== value)) {
    yield invalid("spec.selector", selector, "`selector` not auto-generated");
  }
}

/**
 * Returns a pod spec without its scheduling fields, which a queueing system may change until a suspended Job first
 * runs.
 */
function withoutPlacement({ spec }: PodTemplateSpec): object {
  const affinity = { ...spec?.affinity, nodeAffinity: undefined };
  return { ...spec, affinity, nodeSelector: undefined, tolerations: undefined, schedulingGates: undefined };
}

function* checkUpdate({ spec }: Job, old: Job): Errors {
  const isElastic = spec.completionMode === "Indexed";
  if (!isElastic) yield* immutable("spec.completions", spec.completions, old.spec.completions);
  else if (spec.completions !== old.spec.completions && spec.completions !== spec.parallelism) {
    yield invalid(
      "spec.completions",
      spec.completions,
      "can only be modified in tandem with spec.parallelism",
    );
  }
  yield* immutable("spec.selector", spec.selector, old.spec.selector);
  const fixedPart = old.spec.suspend && !old.status.startTime ? withoutPlacement : (whole: object) => whole;
  yield* immutable("spec.template", fixedPart(spec.template), fixedPart(old.spec.template));
  yield* immutableFields("spec", spec, old.spec, [
    "completionMode",
    "podFailurePolicy",
    "backoffLimitPerIndex",
    "managedBy",
    "successPolicy",
  ]);
}

/** Checks that an indexed Job's pods get valid host names, which have the form `NAME-INDEX`. */
function* checkHostnames({
  metadata: { name = "" },
  spec: { completionMode, completions = 0 },
}: Job): Errors {
  const longest = `${name}-${completions - 1}`;
  if (completionMode !== "Indexed" || completions <= 0 || dnsLabel(longest).length === 0) return;
  yield invalid("metadata.name", name, `will not able to create pod with invalid DNS label: ${longest}`);
}

function* checkJob(job: Job, old: Job | undefined): Errors {
  const { spec } = job;
  if (!old && !spec.manualSelector) yield* checkGeneratedLabels(job);
  if (!old) yield* checkHostnames(job);
  yield* checkJobSpec("spec", spec);
  yield* present("spec.selector", spec.selector);
  yield* checkSelector("spec.selector", spec.selector);
  yield* checkSelected("spec", spec);
  if (old) yield* checkUpdate(job, old);
}

function statusText({ metadata, status }: Job): string {
  const first = (...types: string[]): string | undefined =>
    types.find((type) => isConditionTrue(status.conditions, type));
  const ongoing = first("Suspended", "FailureTarget", "SuccessCriteriaMet") ?? "Running";
  return first("Complete", "Failed") ?? (metadata.deletionTimestamp ? "Terminating" : ongoing);
}

function completionsText({ spec: { completions, parallelism = 0 }, status: { succeeded = 0 } }: Job): string {
  return `${succeeded}/${completions ?? (parallelism > 1 ? `1 of ${parallelism}` : 1)}`;
}

function durationText({ status: { startTime, completionTime } }: Job, now: Moment): string {
  if (!startTime) return "";
  return humanDuration((completionTime ? Date.parse(completionTime) : now.epochMs) - Date.parse(startTime));
}

function deletionWarning({ propagationPolicy, orphanDependents }: DeleteOptions): string | undefined {
  if (propagationPolicy || orphanDependents !== undefined) return undefined;
  return "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background to remove them or set propagationPolicy=Orphan to suppress this warning";
}

export const jobRules: KindRules<Job> = {
  // Kubernetes keeps this default for the sake of its earliest clients.
  orphansByDefault: true,
  deletionWarning,
  setDefaults,
  prepare(job, old) {
    if (!old && !job.spec.manualSelector) generateSelector(job);
  },
  validate: validateSpecOrStatus(checkJob),
  warnings: (job) => [...hostnameWarnings(job), ...templateWarnings(job)],
  changesGeneration: specChanged,
  selectableFields: { "status.successful": ({ status }) => String(status.succeeded ?? 0) },
  columns: table<Job>(
    text("Status", statusText),
    text("Completions", completionsText),
    text("Duration", durationText),
    ...containerColumns,
    selectorColumn,
  ),
};
