import { TimeoutError, type Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { ObjectName } from "#kube/meta";
import { deployments, nodes } from "#kube/resources";
import type { KubeApi } from "./kube-api.ts";

const TIMEOUT_SECONDS = 60;
const POLL_MS = 40;

async function until(
  clock: Clock,
  failure: string,
  holds: () => Promise<boolean>,
  pollMs = POLL_MS,
): Promise<void> {
  try {
    await clock.within(realSeconds(TIMEOUT_SECONDS), async (signal) => {
      while (!(await holds())) await clock.sleep(realMs(pollMs), signal);
    });
  } catch (error) {
    throw error instanceof TimeoutError ? new UserError(`${failure} within ${TIMEOUT_SECONDS} s`) : error;
  }
}

/** Waits until these Nodes take pods. A new Node is tainted until the node controller has seen that it is Ready. */
export const nodesTakePods = (api: KubeApi, names: readonly string[], clock: Clock): Promise<void> =>
  until(
    clock,
    "the nodes did not become ready",
    async () => {
      const unready = new Set(names);
      for (const { metadata, spec } of await api.list(nodes)) {
        const isTainted = spec.taints?.some(({ key }) =>
          /^node\.kubernetes\.io\/(not-ready|unreachable)$/.test(key),
        );
        if (!isTainted) unready.delete(metadata.name);
      }
      return unready.size === 0;
    },
    // Listing thousands of Nodes loads the API server, so a large cluster is polled less often.
    Math.max(POLL_MS, names.length / 2),
  );

export const deploymentAvailable = (api: KubeApi, name: ObjectName, clock: Clock): Promise<void> =>
  until(clock, `deployment ${name.name} did not become available`, async () => {
    const { spec, status } = await api.get(deployments, name);
    return (status.availableReplicas ?? 0) >= (spec.replicas ?? 1);
  });
