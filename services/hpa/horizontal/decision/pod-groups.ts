// Sorts a target's pods by whether their metrics count.
// Upstream: `groupPods` in pkg/controller/podautoscaler/replica_calculator.go.
import { epochMsOf, realSeconds, type Moment } from "#base/time";
import { findCondition } from "#kube/conditions";
import { isTerminating } from "#kube/meta";
import type { Pod } from "#kube/types";
import type { PodSample } from "./observation.ts";

// Both periods stand for how long a program takes to start, which no cluster speed shortens.
const CPU_INITIALIZATION_PERIOD = realSeconds(300);
const INITIAL_READINESS_DELAY = realSeconds(30);

export interface PodGroups {
  readonly counted: readonly Pod[];
  /** The pods that are Pending or, for a CPU metric, still starting. */
  readonly unready: readonly Pod[];
  readonly missing: readonly Pod[];
  /** The pods that have failed or are being deleted. */
  readonly ignored: readonly Pod[];
}

/** Whether the sample may include the pod's start-up, whose CPU use says nothing about its load. */
function isStarting({ status }: Pod, { sinceMs = Infinity }: PodSample, now: Moment): boolean {
  const ready = findCondition(status.conditions, "Ready");
  if (!ready || !status.startTime) return true;
  const changedMs = epochMsOf(ready.lastTransitionTime ?? status.startTime);
  if (!now.hasElapsed(CPU_INITIALIZATION_PERIOD, { since: status.startTime })) {
    return ready.status === "False" || sinceMs < changedMs;
  }
  // An older pod counts as starting only if it has never been ready.
  return ready.status === "False" && changedMs < epochMsOf(status.startTime) + INITIAL_READINESS_DELAY.ms;
}

export function groupPods(
  pods: readonly Pod[],
  samples: ReadonlyMap<string, PodSample>,
  resource: string | undefined,
  now: Moment,
): PodGroups {
  const groupOf = (pod: Pod): keyof PodGroups => {
    if (isTerminating(pod) || pod.status.phase === "Failed") return "ignored";
    if (pod.status.phase === "Pending") return "unready";
    const sample = samples.get(pod.metadata.name);
    if (!sample) return "missing";
    return resource === "cpu" && isStarting(pod, sample, now) ? "unready" : "counted";
  };
  const groups: Record<keyof PodGroups, Pod[]> = { counted: [], unready: [], missing: [], ignored: [] };
  for (const pod of pods) groups[groupOf(pod)].push(pod);
  return groups;
}
