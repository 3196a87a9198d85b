// Decides whether a Job has succeeded or failed. The first outcome is stored, and stands while the Job's pods
// terminate.
// Upstream: pkg/controller/job/job_controller.go and pkg/controller/job/success_policy.go.
import { sum } from "#base/collections";
import { realSeconds, type Duration, type Moment } from "#base/time";
import { restartsOf } from "#kube/pods";
import type { Job, JobCondition } from "#kube/types";
import { matchFailurePolicy } from "./failure-policy.ts";
import { IndexSet } from "./index-set.ts";
import type { JobProgress } from "./progress.ts";

export interface JobOutcome {
  readonly result: "success" | "failure";
  readonly reason: string;
  readonly message: string;
}

/** The condition that announces each result, and the one that follows when no pod is left running. */
export const CONDITIONS = {
  success: { interim: "SuccessCriteriaMet", final: "Complete" },
  failure: { interim: "FailureTarget", final: "Failed" },
} as const;

const trueCondition = ({ status }: Job, ...types: string[]): JobCondition | undefined =>
  status.conditions?.find((condition) => types.includes(condition.type) && condition.status === "True");

/** The Job's Complete or Failed condition; undefined until it has finished. */
export const finishedConditionOf = (job: Job): JobCondition | undefined =>
  trueCondition(job, "Complete", "Failed");

const success = (reason: string, message: string): JobOutcome => ({ result: "success", reason, message });
const failure = (reason: string, message: string): JobOutcome => ({ result: "failure", reason, message });

/** The time left until `activeDeadlineSeconds`. The deadline measures the workload, so speed does not shorten it. */
export function timeLeft(job: Job, now: Moment): Duration | undefined {
  const { activeDeadlineSeconds, suspend } = job.spec;
  if (activeDeadlineSeconds === undefined || suspend) return undefined;
  return now.remaining(realSeconds(activeDeadlineSeconds), { since: startTimeOf(job, now) ?? now });
}

/** The Job's start time. Resuming a suspended Job resets it. */
export function startTimeOf(job: Job, now: Moment): string | undefined {
  const { startTime } = job.status;
  if (job.spec.suspend) return startTime;
  return startTime && !trueCondition(job, "Suspended") ? startTime : now.timestamp;
}

function stored({ job }: JobProgress): JobOutcome | undefined {
  const condition = trueCondition(job, CONDITIONS.success.interim, CONDITIONS.failure.interim);
  const outcome = condition?.type === CONDITIONS.success.interim ? success : failure;
  return condition && outcome(condition.reason ?? "", condition.message ?? "");
}

function byFailurePolicy({ job, newlyFailed }: JobProgress): JobOutcome | undefined {
  const match = newlyFailed
    .map((pod) => matchFailurePolicy(job, pod))
    .find(({ action }) => action === "FailJob");
  return match && failure("PodFailurePolicy", match.message ?? "");
}

function byBackoffLimit({ job, failed, active, terminating }: JobProgress): JobOutcome | undefined {
  const { backoffLimit = 6, template } = job.spec;
  const restarts =
    template.spec?.restartPolicy === "OnFailure" ? sum([...active, ...terminating], restartsOf) : 0;
  if (failed <= backoffLimit && restarts < Math.max(1, backoffLimit)) return undefined;
  return failure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
}

function byDeadline({ job }: JobProgress, now: Moment): JobOutcome | undefined {
  if (timeLeft(job, now)?.ms !== 0) return undefined;
  return failure("DeadlineExceeded", "Job was active longer than specified deadline");
}

function byFailedIndexes({
  job: { spec },
  failedIndexes: { size },
  succeeded,
}: JobProgress): JobOutcome | undefined {
  if (size > (spec.maxFailedIndexes ?? Infinity))
    return failure(
      "MaxFailedIndexesExceeded",
      "Job has exceeded the specified maximal number of failed indexes",
    );
  const isOver = size > 0 && size + succeeded >= (spec.completions ?? 0);
  return isOver ? failure("FailedIndexes", "Job has failed indexes") : undefined;
}

function bySuccessPolicy({ job: { spec }, completedIndexes: done }: JobProgress): JobOutcome | undefined {
  const position = spec.successPolicy?.rules.findIndex(({ succeededIndexes, succeededCount }) => {
    if (succeededIndexes === undefined) return done.size >= (succeededCount ?? Infinity);
    const required = IndexSet.parse(succeededIndexes, spec.completions ?? 0);
    const met = required.size + done.size - required.union(done).size;
    return met > 0 && met >= (succeededCount ?? required.size);
  });
  if (position === undefined || position < 0) return undefined;
  return success("SuccessPolicy", `Matched rules at index ${position}`);
}

function byCompletions({ job, succeeded, active }: JobProgress): JobOutcome | undefined {
  if (active.length > 0 || succeeded < (job.spec.completions ?? 1)) return undefined;
  return success("CompletionsReached", "Reached expected number of succeeded pods");
}

const IN_ORDER_OF_PRECEDENCE = [
  stored,
  byFailurePolicy,
  byBackoffLimit,
  byDeadline,
  byFailedIndexes,
  bySuccessPolicy,
  byCompletions,
];

/** The Job's outcome by the first rule that gives one; undefined while the Job should go on. */
export function outcomeOf(progress: JobProgress, now: Moment): JobOutcome | undefined {
  for (const rule of IN_ORDER_OF_PRECEDENCE) {
    const outcome = rule(progress, now);
    if (outcome) return outcome;
  }
  return undefined;
}
