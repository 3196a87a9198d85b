import { findCondition, isConditionTrue } from "#kube/conditions";
import { resolveCount } from "#kube/int-or-percent";
import { cronJobs, daemonSets, deployments, jobs, replicaSets, statefulSets } from "#kube/resources";
import type { Deployment } from "#kube/types";
import type { Family } from "#telemetry/object-series";
import {
  conditionsOf,
  GENERATION,
  info,
  kindSeries,
  OWNER,
  statusCounts,
  truthOf,
  unixSeconds,
} from "./shared.ts";

interface Scalable {
  readonly spec: { readonly replicas?: number };
  readonly status: { readonly readyReplicas?: number };
}

const wanted = (name: string): Family<Scalable> => [
  name,
  "The pods that it asks for.",
  ({ spec }) => spec.replicas,
];
const lacksPods = ({ spec, status }: Scalable): boolean => (status.readyReplicas ?? 0) !== spec.replicas;

const rolloutBound = (
  name: string,
  field: "maxSurge" | "maxUnavailable",
  rounding: "up" | "down",
): Family<Deployment> => [
  `spec_strategy_rollingupdate_${name}`,
  `Its ${field}, in pods.`,
  ({ spec }) => {
    const bound = spec.strategy?.rollingUpdate?.[field];
    return bound === undefined ? undefined : resolveCount(bound, spec.replicas ?? 0, rounding);
  },
];

export const deploymentSeries = kindSeries(
  deployments,
  [
    GENERATION,
    wanted("spec_replicas"),
    ["spec_paused", "1 if its rollout is paused.", ({ spec }) => spec.paused ?? false],
    rolloutBound("max_surge", "maxSurge", "up"),
    rolloutBound("max_unavailable", "maxUnavailable", "down"),
    ["status_condition", "Its conditions.", ({ status }) => conditionsOf(status.conditions)],
    ...statusCounts({
      observed_generation: "observedGeneration",
      replicas: "replicas",
      replicas_ready: "readyReplicas",
      replicas_available: "availableReplicas",
      replicas_unavailable: "unavailableReplicas",
      replicas_updated: "updatedReplicas",
    }),
  ],
  { isUnhealthy: lacksPods },
);

export const replicaSetSeries = kindSeries(
  replicaSets,
  [
    GENERATION,
    OWNER,
    wanted("spec_replicas"),
    ...statusCounts({
      observed_generation: "observedGeneration",
      replicas: "replicas",
      ready_replicas: "readyReplicas",
      fully_labeled_replicas: "fullyLabeledReplicas",
    }),
  ],
  { isUnhealthy: lacksPods },
);

export const statefulSetSeries = kindSeries(
  statefulSets,
  [
    GENERATION,
    wanted("replicas"),
    [
      "status_current_revision",
      "The revision that it updates from.",
      ({ status }) => info({ revision: status.currentRevision }),
    ],
    [
      "status_update_revision",
      "The revision that it updates to.",
      ({ status }) => info({ revision: status.updateRevision }),
    ],
    ...statusCounts({
      observed_generation: "observedGeneration",
      replicas: "replicas",
      replicas_ready: "readyReplicas",
      replicas_available: "availableReplicas",
      replicas_current: "currentReplicas",
      replicas_updated: "updatedReplicas",
    }),
  ],
  { isUnhealthy: lacksPods },
);

export const daemonSetSeries = kindSeries(daemonSets, [
  GENERATION,
  ...statusCounts({
    observed_generation: "observedGeneration",
    current_number_scheduled: "currentNumberScheduled",
    desired_number_scheduled: "desiredNumberScheduled",
    updated_number_scheduled: "updatedNumberScheduled",
    number_ready: "numberReady",
    number_available: "numberAvailable",
    number_unavailable: "numberUnavailable",
    number_misscheduled: "numberMisscheduled",
  }),
]);

export const jobSeries = kindSeries(
  jobs,
  [
    OWNER,
    ["info", "1 for each Job.", () => 1],
    ["spec_completions", "The pods that must succeed.", ({ spec }) => spec.completions],
    ["spec_parallelism", "The pods that may run at once.", ({ spec }) => spec.parallelism],
    [
      "complete",
      "Its Complete condition.",
      ({ status }) => truthOf("condition", findCondition(status.conditions, "Complete")?.status),
    ],
    [
      "failed",
      "Its Failed condition.",
      ({ status }) => truthOf("condition", findCondition(status.conditions, "Failed")?.status),
    ],
    ["status_start_time", "When it started, in Unix time.", ({ status }) => unixSeconds(status.startTime)],
    [
      "status_completion_time",
      "When it completed, in Unix time.",
      ({ status }) => unixSeconds(status.completionTime),
    ],
    ...statusCounts({ active: "active", succeeded: "succeeded", failed: "failed" }),
  ],
  { label: "job_name", isUnhealthy: ({ status }) => !isConditionTrue(status.conditions, "Complete") },
);

export const cronJobSeries = kindSeries(cronJobs, [
  [
    "info",
    "Its schedule.",
    ({ spec }) => info({ schedule: spec.schedule, concurrency_policy: spec.concurrencyPolicy }),
  ],
  ["spec_suspend", "1 if it is suspended.", ({ spec }) => spec.suspend ?? false],
  ["status_active", "Its running Jobs.", ({ status }) => status.active?.length ?? 0],
  [
    "status_last_schedule_time",
    "When a Job was last due, in Unix time.",
    ({ status }) => unixSeconds(status.lastScheduleTime),
  ],
  [
    "status_last_successful_time",
    "When a Job last succeeded, in Unix time.",
    ({ status }) => unixSeconds(status.lastSuccessfulTime),
  ],
]);
