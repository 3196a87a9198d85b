import type { Duration, Moment } from "#base/time";
import type { Plan } from "#component/controller";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { formatGoDuration } from "#kube/go-duration";
import type { Container, Pod } from "#kube/types";
import type { ContainerInstance } from "../runtime/container-instance.ts";
import {
  CONTAINER_BACK_OFF,
  nextBackOff,
  unexpiredBackOff,
  remainingWait,
  type BackOff,
} from "../state/back-off.ts";
import { formatPod, healthOf, hasFinished, restartPolicyOf, instancesOf } from "../state/pod-state.ts";
import type { ReasonAndMessage, ContainerStartState, PodState } from "../state/pod-state.ts";
import { needsRestartToResize } from "../state/resize.ts";

export type ContainerAction = { readonly container: Container } & (
  | { readonly type: "start"; readonly attempt: number; readonly restartBackOff?: BackOff }
  | {
      readonly type: "kill";
      readonly instance: ContainerInstance;
      readonly message: string;
      readonly graceSeconds: number;
    }
  | { readonly type: "wait"; readonly cause: ReasonAndMessage; readonly events: readonly EventNote[] }
);

/** How long `ErrImagePull` is shown before `ImagePullBackOff`: until a kubelet's next sync of the pod. */
const PULL_ERROR_SHOWN_SECONDS = 10;

export const gracePeriodOf = ({ spec }: Pod): number => spec.terminationGracePeriodSeconds ?? 30;

/**
 * Decides whether to start, kill or wait for a container that no init container holds back. See `computePodActions`
 * and `doBackOff` in `pkg/kubelet/kuberuntime/kuberuntime_manager.go`.
 */
export function planContainer(state: PodState, container: Container, now: Moment): Plan<ContainerAction> {
  const [latest] = instancesOf(state, container);
  if (latest && !latest.exit) return planRunning(state, container, latest, now);
  if (hasFinished(state, container)) return { actions: [] };

  const startState = state.startStates.get(container.name) ?? {};
  const { restartBackOff, wakeIn } = restartBackOffOf(startState, latest, now);
  if (wakeIn && restartBackOff) {
    const isReported = startState.waiting?.reason === "CrashLoopBackOff";
    return { actions: isReported ? [] : [crashLoopBackOff(state.pod, container, restartBackOff)], wakeIn };
  }
  const attempt = latest ? latest.attempt + 1 : 0;
  return (
    planRetry(container, startState, now) ?? {
      actions: [{ type: "start", container, attempt, restartBackOff }],
    }
  );
}

function planRunning(
  state: PodState,
  container: Container,
  instance: ContainerInstance,
  now: Moment,
): Plan<ContainerAction> {
  const resized = needsRestartToResize(state.pod, container, instance);
  const changed = resized || instance.image !== container.image;
  const failed = changed ? undefined : healthOf(state, container, instance).failed;
  if (!changed && !failed) return { actions: [] };

  const restarts = changed || restartPolicyOf(state, container) !== "Never";
  const why = failed ? `failed ${failed} probe` : "definition changed";
  const suffix = restarts ? ", will be restarted" : "";
  const probe = failed && container[`${failed}Probe`];
  const kill: ContainerAction = {
    type: "kill",
    container,
    instance,
    message: `Container ${container.name} ${resized ? "resize requires restart" : why + suffix}`,
    graceSeconds: probe?.terminationGracePeriodSeconds ?? gracePeriodOf(state.pod),
  };
  // The kubelet decides before it kills, so here the back-off counts from the exit before this one.
  const { restartBackOff, wakeIn } = restartBackOffOf(
    state.startStates.get(container.name) ?? {},
    instancesOf(state, container)[1],
    now,
  );
  if (!restarts || wakeIn) return { actions: [kill] };
  return { actions: [kill, { type: "start", container, attempt: instance.attempt + 1, restartBackOff }] };
}

/**
 * Gives the current back-off and, as `wakeIn`, the rest of its wait. If the container may restart now, gives instead
 * the back-off that applies to its next exit.
 */
function restartBackOffOf(
  { restartBackOff }: ContainerStartState,
  ended: ContainerInstance | undefined,
  now: Moment,
): { readonly restartBackOff?: BackOff; readonly wakeIn?: Duration } {
  if (!ended?.exit || ended.lost) return {};
  const { finishedAtMs } = ended.exit;
  const current = unexpiredBackOff(restartBackOff, CONTAINER_BACK_OFF, finishedAtMs, now);
  const wakeIn = current && remainingWait(current.seconds, finishedAtMs, now);
  return {
    restartBackOff: wakeIn ? current : nextBackOff(current, CONTAINER_BACK_OFF, finishedAtMs, now),
    wakeIn,
  };
}

function crashLoopBackOff(pod: Pod, container: Container, { seconds }: BackOff): ContainerAction {
  const { name } = container;
  const message = `back-off ${formatGoDuration(seconds * 1000)} restarting failed container=${name} pod=${formatPod(pod)}`;
  return {
    type: "wait",
    container,
    cause: { reason: "CrashLoopBackOff", message },
    events: [warning("BackOff", `Back-off restarting failed container ${name} in pod ${formatPod(pod)}`)],
  };
}

/** Plans the wait after a failed start. Gives undefined if there is no such wait, or it is over. */
function planRetry(
  container: Container,
  { retry, waiting }: ContainerStartState,
  now: Moment,
): Plan<ContainerAction> | undefined {
  const wakeIn = retry && remainingWait(retry.seconds, retry.atMs, now);
  if (!retry || !wakeIn) return undefined;
  if (waiting?.reason !== "ErrImagePull") return { actions: [], wakeIn };

  const shownFor = remainingWait(Math.min(PULL_ERROR_SHOWN_SECONDS, retry.seconds / 2), retry.atMs, now);
  if (shownFor) return { actions: [], wakeIn: shownFor };
  const backingOff = `Back-off pulling image "${container.image}"`;
  const cause = { reason: "ImagePullBackOff", message: `${backingOff}: ErrImagePull: ${waiting.message}` };
  const events = [normal("BackOff", backingOff), warning("Failed", "Error: ImagePullBackOff")];
  return { actions: [{ type: "wait", container, cause, events }], wakeIn };
}
