// Emptying a node through the eviction API, which is what upholds disruption budgets.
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
  /** Between tries of an eviction that was refused. */
  readonly retryPeriod: Duration;
  /** For a pod's eviction to be granted. */
  readonly evictionLimit: Duration;
  /** For it to end after that. */
  readonly terminationLimit: Duration;
  readonly maxGraceSeconds?: number;
  /** Told of each pod's first refusal. */
  readonly onRefusal?: (pod: Pod, reason: string) => void;
}

/** Of these pods, those that a drain of the node moves. */
export const victimsOn = (node: string, all: readonly Pod[]): Pod[] =>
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

  for (let since = clock.now(), tries = 0; ; tries++) {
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
  for (const since = clock.now(); !(await isGone()); await clock.sleep(POLL_PERIOD)) {
    if (clock.now().hasElapsed(options.terminationLimit, { since })) {
      throw new UserError(`pod ${keyOf(pod)} was evicted, and has not ended`);
    }
  }
}

/** Evicts them all at once. Resolves when each has ended or run out of time, with what went wrong. */
export async function drain(
  victims: readonly Pod[],
  api: DrainApi,
  clock: Clock,
  options: DrainOptions,
): Promise<string[]> {
  const outcomes = await Promise.allSettled(victims.map((pod) => evict(pod, api, clock, options)));
  return outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [messageOf(outcome.reason)] : []));
}
