import { sum } from "#base/collections";
import { clusterSeconds, type Duration } from "#base/time";
import { isSidecar } from "#kube/pods";
import type { Container, DeploymentSpec, Probe } from "#kube/types";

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

/**
 * The progress deadline, in cluster time. Its floor allows for probes, which run in real time, so that speed
 * alone cannot time out a healthy rollout.
 */
export function progressDeadline(spec: DeploymentSpec): Duration | undefined {
  const { progressDeadlineSeconds: seconds = NO_DEADLINE } = spec;
  return seconds === NO_DEADLINE
    ? undefined
    : clusterSeconds(seconds, { floorSeconds: workloadSecondsAllowed(spec) });
}
