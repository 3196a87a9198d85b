import { realSeconds, type Moment } from "#base/time";
import type { Plan } from "#component/controller";
import { isTerminating } from "#kube/meta";
import { isPodFinished, isSidecar, withEphemeralContainers } from "#kube/pods";
import type { Container } from "#kube/types";
import type { ContainerInstance } from "../runtime/container-instance.ts";
import { remainingWait } from "../state/back-off.ts";
import {
  hasSucceeded,
  healthOf,
  initProgress,
  isInit,
  hasFinished,
  runningInstanceOf,
  instancesOf,
  type ReasonAndMessage,
  type PodState,
} from "../state/pod-state.ts";
import { untilVolumeSync } from "../state/volume-sync.ts";
import { gracePeriodOf, planContainer, type ContainerAction } from "./plan-container.ts";
import { planResize, type ResizeAction } from "./plan-resize.ts";

export type PodAction =
  | ContainerAction
  | ResizeAction
  /** Starts the sandbox if it is not running, and writes the volumes. */
  | { readonly type: "set-up" }
  | { readonly type: "read-log-tail"; readonly container: Container; readonly instance: ContainerInstance }
  | { readonly type: "fail"; readonly cause: ReasonAndMessage }
  | { readonly type: "terminate"; readonly graceSeconds: number }
  /** Stops the sandbox, once nothing runs in it. */
  | { readonly type: "finish" }
  | { readonly type: "remove" };

/** The status of a pod that outlives `activeDeadlineSeconds` (`pkg/kubelet/active_deadline.go`). */
const DEADLINE_EXCEEDED: ReasonAndMessage = {
  reason: "DeadlineExceeded",
  message: "Pod was active on the node longer than the specified deadline",
};

/**
 * Decides what to do next for one pod, like `computePodActions` in `pkg/kubelet/kuberuntime/kuberuntime_manager.go`.
 * The actions run in order, and the actions of one pod never overlap.
 */
export function planPod(state: PodState, now: Moment): Plan<PodAction> {
  if (state.ended) return { actions: state.removedFromApi ? [{ type: "remove" }] : [] };
  if (isEnding(state)) return { actions: planEnding(state) };

  const { activeDeadlineSeconds } = state.pod.spec;
  const deadline =
    activeDeadlineSeconds === undefined
      ? undefined
      : now.remaining(realSeconds(activeDeadlineSeconds), { since: state.startedAtMs });
  if (deadline?.ms === 0) return { actions: [{ type: "fail", cause: DEADLINE_EXCEEDED }] };

  const { actions, wakeIn } = planRunning(state, now);
  return { actions, wakeIn: now.soonest(wakeIn, deadline) };
}

function isEnding(state: PodState): boolean {
  const { pod } = state;
  if (state.removedFromApi || state.failure || isTerminating(pod) || isPodFinished(pod)) return true;
  const failedForGood = (container: Container): boolean =>
    hasFinished(state, container) && !hasSucceeded(state, container);
  // With no container left to keep, a kubelet ends the pod: a failed probe's own grace period is not used.
  const willBeKilledForProbe = (container: Container): boolean => {
    const instance = pod.spec.restartPolicy === "Never" ? runningInstanceOf(state, container) : undefined;
    return (
      instance !== undefined &&
      instance.image === container.image &&
      Boolean(healthOf(state, container, instance).failed)
    );
  };
  return (
    pod.spec.containers.every(
      (container) => hasFinished(state, container) || willBeKilledForProbe(container),
    ) || (pod.spec.initContainers ?? []).some(failedForGood)
  );
}

function planEnding(state: PodState): PodAction[] {
  const { pod, removedFromApi: gone } = state;
  if (!withEphemeralContainers(pod.spec).some((container) => runningInstanceOf(state, container))) {
    return [...logTailsToRead(state), { type: "finish" }];
  }
  // Only a deletion with no grace period takes a running pod out of the API.
  const asked = gone ? 0 : (pod.metadata.deletionGracePeriodSeconds ?? gracePeriodOf(pod));
  const allowed = Math.min(asked, state.eviction?.graceSeconds ?? Infinity);
  return [{ type: "terminate", graceSeconds: Math.max(1, allowed) }];
}

function planRunning(state: PodState, now: Moment): Plan<PodAction> {
  const { setUpBackOff, sandbox, volumes } = state;
  const actions: PodAction[] = logTailsToRead(state);
  const usable = sandbox?.running && volumes !== "unmounted";
  const due = [...containersToSync(state), ...(state.pod.spec.ephemeralContainers ?? [])];
  const plans = [planResize(state, now), ...due.map((c) => planContainer(state, c, now))];
  let wakeIn = untilVolumeSync(state, now);
  // A container starts within a sync, so it never starts on files that are out of date.
  const isSyncDue =
    wakeIn && (wakeIn.ms === 0 || plans.some((plan) => plan.actions.some(({ type }) => type === "start")));
  if (!usable || volumes === "stale" || isSyncDue) {
    wakeIn = setUpBackOff && remainingWait(setUpBackOff.seconds, setUpBackOff.atMs, now);
    if (!wakeIn) actions.push({ type: "set-up" });
    else if (!usable) return { actions, wakeIn };
  }
  for (const plan of plans) {
    actions.push(...plan.actions);
    wakeIn = now.soonest(wakeIn, plan.wakeIn);
  }
  return { actions, wakeIn };
}

/** Lists the sidecars that have been reached, and then the next init container, or else all the main containers. */
function containersToSync(state: PodState): Container[] {
  const { initContainers = [], containers } = state.pod.spec;
  const progress = initProgress(state);
  const next = initContainers[progress];
  return [...initContainers.slice(0, progress).filter(isSidecar), ...(next ? [next] : containers)];
}

function logTailsToRead(state: PodState): PodAction[] {
  return withEphemeralContainers(state.pod.spec)
    .filter(({ terminationMessagePolicy }) => terminationMessagePolicy === "FallbackToLogsOnError")
    .flatMap((container) =>
      instancesOf(state, container)
        .filter(({ exit, lost }) => exit && !lost && exit.code !== 0 && !exit.message && !exit.logRead)
        .map((instance) => ({ type: "read-log-tail" as const, container, instance })),
    );
}

/** Tells whether this is a main container that no startup or readiness probe keeps from being ready. */
export const isReadyOnStart = (state: PodState, container: Container): boolean =>
  !isInit(state, container) && !container.startupProbe && !container.readinessProbe;

/** Tells whether a new plan interrupts the running actions: it does if it ends the pod, or ends it sooner. */
export function supersedes(next: readonly PodAction[], current: readonly PodAction[]): boolean {
  const secondsUntilEnd = (actions: readonly PodAction[]): number => {
    const last = actions.at(-1);
    if (last?.type === "terminate") return last.graceSeconds;
    return last?.type === "fail" || last?.type === "finish" || last?.type === "remove" ? 0 : Infinity;
  };
  return secondsUntilEnd(next) < secondsUntilEnd(current);
}
