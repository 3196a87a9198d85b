// Drains a node through the eviction API, which enforces disruption budgets.
// Upstream: cluster-autoscaler/core/scaledown/actuation/drain.go.
import type { Clock } from "#base/clock";
import { messageOf, UserError } from "#base/errors";
import { realMs, type Duration } from "#base/time";
import { ApiError, ignoreNotFound, isConflict } from "#kube/api-error";
import { keyOf } from "#kube/meta";
import type { ObjectName } from "#kube/meta";
import { isDaemonPod, isPodFinished } from "#kube/pods";
import { pods } from "#kube/resources";
import type { Resource } from "#kube/resources";
import type { Pod } from "#kube/types";

const POLL_PERIOD = realMs(200);

export interface DrainApi {
  get<T>(resource: Resource<T>, name: ObjectName): Promise<T>;
  createSubresource(
    resource: Resource<unknown>,
    name: ObjectName,
    subresource: string,
    body: unknown,
  ): Promise<void>;
}

export interface DrainOptions {
  /** The wait between attempts at an eviction that was refused. */
  readonly retryPeriod: Duration;
  /** The longest wait for a pod's eviction to be granted. */
  readonly evictionLimit: Duration;
  /** The longest wait for an evicted pod to terminate. With none, there is no wait. */
  readonly terminationLimit?: Duration;
  readonly maxGraceSeconds?: number;
  /** Called the first time that each pod's eviction is refused. */
  readonly onRefusal?: (pod: Pod, reason: string) => void;
}

/** The pods that draining the node evicts: all on it but DaemonSet pods and finished ones. */
export const podsToDrain = (node: string, all: readonly Pod[]): Pod[] =>
  all.filter((pod) => pod.spec.nodeName === node && !isDaemonPod(pod) && !isPodFinished(pod));

async function evict(pod: Pod, api: DrainApi, clock: Clock, options: DrainOptions): Promise<void> {
  const { namespace, name, uid } = pod.metadata;
  const { maxGraceSeconds = Infinity } = options;
  const gracePeriodSeconds = Math.min(pod.spec.terminationGracePeriodSeconds ?? 30, maxGraceSeconds);
  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { namespace, name },
    deleteOptions: { gracePeriodSeconds, preconditions: { uid } },
  };
  const isGone = async (): Promise<boolean> => {
    const current = await api.get(pods, pod.metadata).catch(ignoreNotFound);
    return current?.metadata.uid !== uid || isPodFinished(current);
  };

  const since = clock.now();
  for (let tries = 0; ; tries++) {
    try {
      await api.createSubresource(pods, pod.metadata, "eviction", eviction);
      break;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if ((error.code === 404 || isConflict(error)) && (await isGone())) return;
      if (tries === 0) options.onRefusal?.(pod, error.message);
      if (clock.now().hasElapsed(options.evictionLimit, { since })) {
        throw new UserError(`pod ${keyOf(pod)} could not be evicted: ${error.message}`);
      }
      await clock.sleep(options.retryPeriod);
    }
  }
  const evictedAt = clock.now();
  while (options.terminationLimit && !(await isGone())) {
    if (clock.now().hasElapsed(options.terminationLimit, { since: evictedAt })) {
      throw new UserError(`pod ${keyOf(pod)} was evicted, and has not ended`);
    }
    await clock.sleep(POLL_PERIOD);
  }
}

/** Evicts the pods concurrently. Resolves, with the error messages, once each pod has terminated or timed out. */
export async function drain(
  victims: readonly Pod[],
  api: DrainApi,
  clock: Clock,
  options: DrainOptions,
): Promise<string[]> {
  const outcomes = await Promise.allSettled(victims.map((pod) => evict(pod, api, clock, options)));
  return outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [messageOf(outcome.reason)] : []));
}
