import { sum } from "#base/collections";
import { clusterSeconds, epochMsOf, type Duration, type Moment } from "#base/time";
import { isSidecar } from "#kube/pods";
import type { Container, DeploymentSpec, Pod, Probe } from "#kube/types";

/** The value of `progressDeadlineSeconds` that means "no deadline". */
const NO_DEADLINE = 2 ** 31 - 1;
/** The real time allowed for a busy host to start a process. */
const START_SECONDS = 5;

function probeSeconds(probe: Probe | undefined): number {
  if (!probe) return 0;
  const { initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3, successThreshold = 1 } = probe;
  return initialDelaySeconds + periodSeconds * Math.max(failureThreshold, successThreshold);
}

/** The longest that a pod may take to become available without any probe reaching its failure threshold. */
function workloadSecondsAllowed({ template, minReadySeconds = 0, strategy }: DeploymentSpec): number {
  const { containers = [], initContainers = [], terminationGracePeriodSeconds = 30 } = template.spec ?? {};
  const sidecars = initContainers.filter(isSidecar);
  const untilStarted = ({ startupProbe }: Container): number => probeSeconds(startupProbe);
  const untilReady = ({ readinessProbe }: Container): number => probeSeconds(readinessProbe);
  // Sidecars start one after another, and the other containers all at once.
  const starting = sum(sidecars, untilStarted);
  const readying = Math.max(
    0,
    ...sidecars.map(untilReady),
    ...containers.map((c) => untilStarted(c) + untilReady(c)),
  );
  const stopping = strategy?.type === "Recreate" ? terminationGracePeriodSeconds : 0;
  return START_SECONDS + stopping + starting + readying + minReadySeconds;
}

/** The last time at which one of these pods ran an init container that has not failed, or 0. */
export function lastInitMs(pods: readonly Pod[], now: Moment): number {
  const endsMs = pods.flatMap(({ spec, status }) =>
    (status.initContainerStatuses ?? []).map(({ name, state, restartCount }) => {
      if (spec.initContainers?.some((each) => each.name === name && isSidecar(each))) return 0;
      if (state?.running && restartCount === 0) return now.epochMs;
      const { exitCode, finishedAt } = state?.terminated ?? {};
      return exitCode === 0 && finishedAt ? epochMsOf(finishedAt) : 0;
    }),
  );
  return endsMs.reduce((latest, ms) => Math.max(latest, ms), 0);
}

/**
 * The progress deadline, in cluster time. Its floor allows for probes and for the `initMs` that init containers have
 * taken, which are real time, so that speed alone cannot time out a healthy rollout.
 */
export function progressDeadline(spec: DeploymentSpec, initMs = 0): Duration | undefined {
  const { progressDeadlineSeconds: seconds = NO_DEADLINE } = spec;
  return seconds === NO_DEADLINE
    ? undefined
    : clusterSeconds(seconds, { floorSeconds: initMs / 1000 + workloadSecondsAllowed(spec) });
}
