// A Job's pods: the tracking finalizer that keeps each one until it is counted, and its completion index.
// Upstream: pkg/controller/job/tracking_utils.go and pkg/controller/job/indexed_job_utils.go.
import { isTerminating } from "#kube/meta";
import { pods } from "#kube/resources";
import type { Container, Draft, Job, Pod } from "#kube/types";
import { patchMetadata, type Action } from "../shared/actions.ts";
import { podFromTemplate } from "../shared/pod-control.ts";
import { matchFailurePolicy } from "./failure-policy.ts";

export const TRACKING_FINALIZER = "batch.kubernetes.io/job-tracking";
const INDEX = "batch.kubernetes.io/job-completion-index";
const COUNTED_FAILURES = "batch.kubernetes.io/job-index-failure-count";
const IGNORED_FAILURES = "batch.kubernetes.io/job-index-ignored-failure-count";
const INDEX_VARIABLE = "JOB_COMPLETION_INDEX";
/** The longest prefix that a generated name has room for before its random suffix. */
const MAX_PREFIX_LENGTH = 58;

export const isIndexed = ({ spec }: Job): boolean => spec.completionMode === "Indexed";

export const limitsEachIndex = ({ spec }: Job): boolean => spec.backoffLimitPerIndex !== undefined;

export const isTracked = ({ metadata }: Pod): boolean =>
  metadata.finalizers?.includes(TRACKING_FINALIZER) ?? false;

export function untrack(pod: Pod): Action[] {
  const finalizers = pod.metadata.finalizers?.filter((finalizer) => finalizer !== TRACKING_FINALIZER);
  return isTracked(pod) ? [patchMetadata(pods, pod, { finalizers })] : [];
}

export const waitsForPodsToStop = ({ spec }: Job): boolean => spec.podReplacementPolicy === "Failed";

export const hasSucceeded = ({ status }: Pod): boolean => status.phase === "Succeeded";

/** Whether the pod counts as failed. Under the default replacement policy, it does as soon as someone deletes it. */
export const hasFailed = (job: Job, pod: Pod): boolean =>
  pod.status.phase === "Failed" || (isTerminating(pod) && !hasSucceeded(pod) && !waitsForPodsToStop(job));

function countIn({ metadata }: Pod, annotation: string): number | undefined {
  const text = metadata.annotations?.[annotation] ?? "";
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

/** The pod's completion index; undefined unless it is one of the Job's indexes. */
export function indexOf({ spec }: Job, pod: Pod): number | undefined {
  const index = countIn(pod, INDEX);
  return index !== undefined && index < (spec.completions ?? 0) ? index : undefined;
}

export const indexesOf = (job: Job, some: readonly Pod[]): number[] =>
  some.flatMap((pod) => indexOf(job, pod) ?? []);

/**
 * The number of earlier failures of the pod's index that count against the limit. `failuresBefore` adds the
 * ignored ones.
 */
export const countedFailuresBefore = (pod: Pod): number => countIn(pod, COUNTED_FAILURES) ?? 0;
export const failuresBefore = (pod: Pod): number =>
  countedFailuresBefore(pod) + (countIn(pod, IGNORED_FAILURES) ?? 0);

function failureAnnotations(job: Job, replaced: Pod | undefined): Record<string, string> {
  if (!limitsEachIndex(job)) return {};
  if (!replaced) return { [COUNTED_FAILURES]: "0" };
  const counted =
    countedFailuresBefore(replaced) + Number(matchFailurePolicy(job, replaced).action !== "Ignore");
  const ignored = failuresBefore(replaced) + 1 - counted;
  return { [COUNTED_FAILURES]: String(counted), ...(ignored > 0 && { [IGNORED_FAILURES]: String(ignored) }) };
}

function withIndexVariable(container: Container): Container {
  const { env = [] } = container;
  if (env.some(({ name }) => name === INDEX_VARIABLE)) return container;
  const valueFrom = { fieldRef: { fieldPath: `metadata.labels['${INDEX}']` } };
  return { ...container, env: [...env, { name: INDEX_VARIABLE, valueFrom }] };
}

export function trackedPod(job: Job): Draft<Pod> {
  const { metadata, spec } = podFromTemplate(job, job.spec.template);
  const finalizers = [...new Set([...(metadata.finalizers ?? []), TRACKING_FINALIZER])];
  return { metadata: { ...metadata, finalizers }, spec };
}

export function indexedPod(job: Job, index: number, replaced: Pod | undefined): Draft<Pod> {
  const { metadata, spec = { containers: [] } } = trackedPod(job);
  const suffix = `-${index}-`;
  return {
    metadata: {
      ...metadata,
      generateName: job.metadata.name.slice(0, MAX_PREFIX_LENGTH - suffix.length) + suffix,
      labels: { ...metadata.labels, [INDEX]: String(index) },
      annotations: { ...metadata.annotations, [INDEX]: String(index), ...failureAnnotations(job, replaced) },
    },
    spec: {
      ...spec,
      hostname: `${job.metadata.name}-${index}`,
      initContainers: spec.initContainers?.map(withIndexVariable),
      containers: spec.containers.map(withIndexVariable),
    },
  };
}
