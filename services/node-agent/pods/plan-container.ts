import type { Duration, Moment } from "#base/time";
import type { Plan } from "#component/controller";
import { normal, warning, type EventNote } from "#component/event-recorder";
import { formatGoDuration } from "#kube/go-duration";
import type { Container, Pod } from "#kube/types";
import { needsRestartToResize } from "../resources/resize.ts";
import type { Run } from "../runtime/runs.ts";
import { CONTAINER_BACK_OFF, raised, stillInForce, waitLeft, type BackOff } from "./back-off.ts";
import { describePod, healthOf, isOver, restartPolicyOf, runsOf } from "./pod-state.ts";
import type { Cause, ContainerNotes, PodState } from "./pod-state.ts";

export type ContainerAction = { readonly container: Container } & (
  | { readonly type: "start"; readonly attempt: number; readonly restartBackOff?: BackOff }
  | { readonly type: "kill"; readonly run: Run; readonly message: string; readonly graceSeconds: number }
  | { readonly type: "wait"; readonly cause: Cause; readonly events: readonly EventNote[] }
);

/** A kubelet shows a failed pull until its next pass over the pod. */
const PULL_ERROR_SHOWN_SECONDS = 10;

export const gracePeriodOf = ({ spec }: Pod): number => spec.terminationGracePeriodSeconds ?? 30;

/** For a container whose turn has come. */
export function planContainer(state: PodState, container: Container, now: Moment): Plan<ContainerAction> {
  const [latest] = runsOf(state, container);
  if (latest && !latest.exit) return planRunning(state, container, latest, now);
  if (isOver(state, container)) return { actions: [] };

  const notes = state.notes.get(container.name) ?? {};
  const { restartBackOff, wakeIn } = restartGate(notes, latest, now);
  if (wakeIn && restartBackOff) {
    const announced = notes.waiting?.reason === "CrashLoopBackOff";
    return { actions: announced ? [] : [crashLoop(state.pod, container, restartBackOff)], wakeIn };
  }
  const attempt = latest ? latest.attempt + 1 : 0;
  return (
    planRetry(container, notes, now) ?? { actions: [{ type: "start", container, attempt, restartBackOff }] }
  );
}

function planRunning(state: PodState, container: Container, run: Run, now: Moment): Plan<ContainerAction> {
  const resized = needsRestartToResize(state.pod, container, run);
  const changed = resized || run.image !== container.image;
  const failed = changed ? undefined : healthOf(state, container, run).failed;
  if (!changed && !failed) return { actions: [] };

  const restarts = changed || restartPolicyOf(state, container) !== "Never";
  const why = failed ? `failed ${failed} probe` : "definition changed";
  const outlook = restarts ? ", will be restarted" : "";
  const probe = failed && container[`${failed}Probe`];
  const kill: ContainerAction = {
    type: "kill",
    container,
    run,
    message: `Container ${container.name} ${resized ? "resize requires restart" : why + outlook}`,
    graceSeconds: probe?.terminationGracePeriodSeconds ?? gracePeriodOf(state.pod),
  };
  // The kubelet decides before it kills, so here the back-off counts from the exit before this one.
  const { restartBackOff, wakeIn } = restartGate(
    state.notes.get(container.name) ?? {},
    runsOf(state, container)[1],
    now,
  );
  if (!restarts || wakeIn) return { actions: [kill] };
  return { actions: [kill, { type: "start", container, attempt: run.attempt + 1, restartBackOff }] };
}

/** Either the back-off being served and what is left of it, or the one to keep after starting now. */
function restartGate(
  { restartBackOff }: ContainerNotes,
  ended: Run | undefined,
  now: Moment,
): { readonly restartBackOff?: BackOff; readonly wakeIn?: Duration } {
  if (!ended?.exit || ended.lost) return {};
  const { finishedAtMs } = ended.exit;
  const current = stillInForce(restartBackOff, CONTAINER_BACK_OFF, finishedAtMs, now);
  const wakeIn = current && waitLeft(current.seconds, finishedAtMs, now);
  return {
    restartBackOff: wakeIn ? current : raised(current, CONTAINER_BACK_OFF, finishedAtMs, now),
    wakeIn,
  };
}

function crashLoop(pod: Pod, container: Container, { seconds }: BackOff): ContainerAction {
  const { name } = container;
  const message = `back-off ${formatGoDuration(seconds * 1000)} restarting failed container=${name} pod=${describePod(pod)}`;
  return {
    type: "wait",
    container,
    cause: { reason: "CrashLoopBackOff", message },
    events: [warning("BackOff", `Back-off restarting failed container ${name} in pod ${describePod(pod)}`)],
  };
}

/** Undefined unless a failed start is still being waited out. */
function planRetry(
  container: Container,
  { retry, waiting }: ContainerNotes,
  now: Moment,
): Plan<ContainerAction> | undefined {
  const wakeIn = retry && waitLeft(retry.seconds, retry.atMs, now);
  if (!retry || !wakeIn) return undefined;
  if (waiting?.reason !== "ErrImagePull") return { actions: [], wakeIn };

  const shownFor = waitLeft(Math.min(PULL_ERROR_SHOWN_SECONDS, retry.seconds / 2), retry.atMs, now);
  if (shownFor) return { actions: [], wakeIn: shownFor };
  const backingOff = `Back-off pulling image "${container.image}"`;
  const cause = { reason: "ImagePullBackOff", message: `${backingOff}: ErrImagePull: ${waiting.message}` };
  const events = [normal("BackOff", backingOff), warning("Failed", "Error: ImagePullBackOff")];
  return { actions: [{ type: "wait", container, cause, events }], wakeIn };
}
