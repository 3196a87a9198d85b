// Whether a Job has succeeded or failed. The first verdict is stored, and stands while its pods stop.
import { sum } from "#base/collections";
import { realSeconds, type Duration, type Moment } from "#base/time";
import { restartsOf } from "#kube/pods";
import type { Job, JobCondition } from "#kube/types";
import { policyFor } from "./failure-policy.ts";
import { IndexSet } from "./index-set.ts";
import type { Tally } from "./tally.ts";

export interface Verdict {
  readonly fate: "success" | "failure";
  readonly reason: string;
  readonly message: string;
}

/** The condition that announces a verdict, and the one that follows when no pod is left running. */
export const CONDITIONS = {
  success: { interim: "SuccessCriteriaMet", final: "Complete" },
  failure: { interim: "FailureTarget", final: "Failed" },
} as const;

const holding = ({ status }: Job, ...types: string[]): JobCondition | undefined =>
  status.conditions?.find((condition) => types.includes(condition.type) && condition.status === "True");

/** Undefined until the Job has finished. */
export const endingOf = (job: Job): JobCondition | undefined => holding(job, "Complete", "Failed");

const success = (reason: string, message: string): Verdict => ({ fate: "success", reason, message });
const failure = (reason: string, message: string): Verdict => ({ fate: "failure", reason, message });

/** The deadline measures the workload, so speed does not shorten it. */
export function timeLeft(job: Job, now: Moment): Duration | undefined {
  const { activeDeadlineSeconds, suspend } = job.spec;
  if (activeDeadlineSeconds === undefined || suspend) return undefined;
  return now.remaining(realSeconds(activeDeadlineSeconds), { since: startTimeOf(job, now) ?? now });
}

/** Resuming starts the time afresh. */
export function startTimeOf(job: Job, now: Moment): string | undefined {
  const { startTime } = job.status;
  if (job.spec.suspend) return startTime;
  return startTime && !holding(job, "Suspended") ? startTime : now.timestamp;
}

function stored({ job }: Tally): Verdict | undefined {
  const condition = holding(job, CONDITIONS.success.interim, CONDITIONS.failure.interim);
  const verdict = condition?.type === CONDITIONS.success.interim ? success : failure;
  return condition && verdict(condition.reason ?? "", condition.message ?? "");
}

function byFailurePolicy({ job, newlyFailed }: Tally): Verdict | undefined {
  const ruling = newlyFailed.map((pod) => policyFor(job, pod)).find(({ action }) => action === "FailJob");
  return ruling && failure("PodFailurePolicy", ruling.message ?? "");
}

function byBackoffLimit({ job, failed, active, terminating }: Tally): Verdict | undefined {
  const { backoffLimit = 6, template } = job.spec;
  const restarts =
    template.spec?.restartPolicy === "OnFailure" ? sum([...active, ...terminating], restartsOf) : 0;
  if (failed <= backoffLimit && restarts < Math.max(1, backoffLimit)) return undefined;
  return failure("BackoffLimitExceeded", "Job has reached the specified backoff limit");
}

function byDeadline({ job }: Tally, now: Moment): Verdict | undefined {
  if (timeLeft(job, now)?.ms !== 0) return undefined;
  return failure("DeadlineExceeded", "Job was active longer than specified deadline");
}

function byFailedIndexes({ job: { spec }, failedIndexes: { size }, succeeded }: Tally): Verdict | undefined {
  if (size > (spec.maxFailedIndexes ?? Infinity))
    return failure(
      "MaxFailedIndexesExceeded",
      "Job has exceeded the specified maximal number of failed indexes",
    );
  const isOver = size > 0 && size + succeeded >= (spec.completions ?? 0);
  return isOver ? failure("FailedIndexes", "Job has failed indexes") : undefined;
}

function bySuccessPolicy({ job: { spec }, completedIndexes: done }: Tally): Verdict | undefined {
  const position = spec.successPolicy?.rules.findIndex(({ succeededIndexes, succeededCount }) => {
    if (succeededIndexes === undefined) return done.size >= (succeededCount ?? Infinity);
    const required = IndexSet.parse(succeededIndexes, spec.completions ?? 0);
    const met = required.size + done.size - required.union(done).size;
    return met > 0 && met >= (succeededCount ?? required.size);
  });
  if (position === undefined || position < 0) return undefined;
  return success("SuccessPolicy", `Matched rules at index ${position}`);
}

function byCompletions({ job, succeeded, active }: Tally): Verdict | undefined {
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

export const verdictOn = (tally: Tally, now: Moment): Verdict | undefined =>
  IN_ORDER_OF_PRECEDENCE.reduce<Verdict | undefined>(
    (verdict, rule) => verdict ?? rule(tally, now),
    undefined,
  );
