// Whether a cluster can start a pod at all. Without this, each row would wait out its own long limit.
import { events } from "#kube/resources";
import type { MeasuredCluster } from "./measured-cluster.ts";

const WARM_UP_LIMIT_MS = 60_000;

/** Fails with the cluster's last warning. */
export async function tryPods(cluster: MeasuredCluster, limitMs = WARM_UP_LIMIT_MS): Promise<void> {
  const available = await cluster.availability();
  await cluster.deploy("web", 3);
  await cluster
    .until("three pods", () => available() === 3, limitMs)
    .catch(async () => {
      const warning = (await cluster.access.api.list(events, "default"))
        .filter(({ type }) => type === "Warning")
        .sort((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion))
        .at(-1);
      const cause = warning ? `${warning.reason}: ${warning.message}` : "it gave no warning";
      throw new Error(`its pods did not start within ${limitMs / 1000} s (${cause.replace(/\s+/g, " ")})`);
    });
}
