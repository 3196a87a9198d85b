import { plural } from "#base/words";
import { findCondition, isConditionTrue } from "#kube/conditions";
import { controllerOf } from "#kube/meta";
import { isPodActive } from "#kube/pods";
import type { CronJob, Job } from "#kube/types";
import { componentFindings } from "./components.ts";
import {
  asWarning,
  pathStepOf,
  stuck,
  withPathPrefix,
  waiting,
  warning,
  type Assessment,
} from "./finding.ts";
import { refusalFindings } from "./owners.ts";
import { quoteCondition } from "./phrases.ts";
import { podFindings, replaceablePodFindings } from "./pods.ts";
import type { SnapshotView } from "./snapshot-view.ts";

const CHANGE_BY_FAILURE_REASON: Readonly<Record<string, string>> = {
  BackoffLimitExceeded: "Fix what makes its pods fail, or raise backoffLimit if failures are expected.",
  DeadlineExceeded: "Raise activeDeadlineSeconds, or find what delays its pods.",
  PodFailurePolicy: "Fix the failure that the message names, or change that rule of podFailurePolicy.",
  FailedIndexes: "Fix what makes those indexes fail, or raise backoffLimitPerIndex.",
  MaxFailedIndexesExceeded: "Fix what makes its indexes fail, or raise maxFailedIndexes.",
};
const SUSPENDED = ["It is suspended", ["spec.suspend is true"], ["Set spec.suspend to false."]] as const;

export function diagnoseJob(view: SnapshotView, job: Job): Assessment {
  const { conditions, succeeded = 0, failed = 0 } = job.status;
  if (isConditionTrue(conditions, "Complete")) return { standing: "it is Complete", findings: [] };
  const pods = view.ownedBy("pods", job);
  const active = pods.filter(isPodActive).length;
  const standing = `${plural(active, "pod")} active, ${succeeded} succeeded, ${failed} failed`;
  // A Job has the condition FailureTarget while its last pods are being ended.
  const failedAs = ["Failed", "FailureTarget"].find((type) => isConditionTrue(conditions, type));
  if (failedAs) {
    const failure = findCondition(conditions, failedAs);
    const changes = [
      CHANGE_BY_FAILURE_REASON[failure?.reason ?? ""],
      controllerOf(job)
        ? "A failed Job never runs again, and its owner makes the next one."
        : "A failed Job never runs again: delete it and create it again.",
    ];
    const finding = stuck("job-failed", "The Job has failed", [quoteCondition(failure)], changes);
    return {
      standing: `it is Failed, with ${plural(failed, "failed pod")} and ${succeeded} succeeded`,
      findings: [...podFindings(view, pods), finding],
    };
  }
  if (job.spec.suspend) return { standing, findings: [stuck("suspended", ...SUSPENDED)] };
  const controllers = componentFindings(view, "controllers");
  const { parallelism = 1, completions = Infinity, backoffLimit = 6 } = job.spec;
  const isShort = active < Math.min(parallelism, completions - succeeded);
  const retry = `${plural(failed, "failure")}, and backoffLimit is ${backoffLimit}`;
  return {
    standing,
    findings: [
      ...(isShort ? [...controllers, ...refusalFindings(view, job)] : controllers.map(asWarning)),
      ...replaceablePodFindings(view, pods),
      ...(active === 0 && failed > 0
        ? [waiting("job-failed", "It is backing off before another try", [retry])]
        : []),
    ],
  };
}

export function diagnoseCronJob(view: SnapshotView, cronJob: CronJob): Assessment {
  const { lastScheduleTime } = cronJob.status;
  const latest = view
    .ownedBy("jobs", cronJob)
    .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
    .at(-1);
  const missed = view.event(cronJob, [
    "SuccessfulCreate",
    "JobAlreadyActive",
    "FailedCreate",
    "MissSchedule",
  ]);
  return {
    standing: lastScheduleTime ? `it last ran ${view.age(lastScheduleTime)} ago` : "it has not run yet",
    findings: [
      ...componentFindings(view, "controllers"),
      ...(cronJob.spec.suspend ? [stuck("suspended", ...SUSPENDED)] : []),
      ...(latest ? withPathPrefix(pathStepOf("job", latest), diagnoseJob(view, latest).findings) : []),
      ...(missed && missed.reason !== "SuccessfulCreate"
        ? [warning("create-refused", "Its latest run was not started", [view.quote(missed)])]
        : []),
    ],
  };
}
