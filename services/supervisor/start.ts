import { TimeoutError } from "#base/clock";
import { sum } from "#base/collections";
import { clusterSeconds, realSeconds } from "#base/time";
import { someOf } from "#base/words";
import type { ClusterSummary } from "#protocol/messages/parent-channel";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { Cluster } from "./cluster.ts";
import { serveControl } from "./control-service.ts";
import type { SupervisorDeps } from "./supervisor-deps.ts";

const CONTROL_PLANE_START_SECONDS = 60;
/** A kept store is checked, indexed and sent to the components before they are ready. */
const MIN_LOAD_BYTES_PER_SECOND = 4 * 2 ** 20;
/** The time for which a new cluster's first pods have the CPU, before the components that they do not need start. */
const DEFERRAL = clusterSeconds(2);

export interface Supervisor {
  /** Resolves once the components that pods need are usable. If it rejects, some may still be running. */
  readonly ready: Promise<ClusterSummary>;
  /** Ends every component. It may be called while the cluster starts. */
  readonly stop: () => Promise<void>;
}

function startTimeoutSeconds({ nodes }: Cluster, keptStoreBytes: number): number {
  const forNodes = sum(nodes.provisioned.map((node) => nodeKindOf(node).startTimeoutSeconds));
  return Math.ceil(CONTROL_PLANE_START_SECONDS + forNodes + keptStoreBytes / MIN_LOAD_BYTES_PER_SECOND);
}

async function startInTime(cluster: Cluster, { clock, keptStoreBytes }: SupervisorDeps): Promise<void> {
  const seconds = startTimeoutSeconds(cluster, keptStoreBytes);
  try {
    await clock.within(realSeconds(seconds), () => cluster.start());
  } catch (error) {
    if (!(error instanceof TimeoutError)) throw error;
    throw new Error(`${someOf(cluster.unready)} did not start within ${seconds} s`, { cause: error });
  }
}

/** Starts a cluster and supervises it. Unlike other services it returns at once, so that a start can be stopped. */
export function start(deps: SupervisorDeps): Supervisor {
  const cluster = new Cluster(deps);
  const ready = startInTime(cluster, deps).then(() => {
    deps.clock.after(DEFERRAL, () => void cluster.startDeferred());
    return { dashboardUrl: cluster.ports.dashboardUrl, nodes: cluster.nodes.provisioned };
  });
  // If the start fails, calls stay unanswered until the caller closes the server.
  const started = new Promise<void>((resolve) => {
    ready.then(() => resolve()).catch(() => {});
  });
  // A call ends the deferral, so that no status or fault meets a cluster without its standbys.
  serveControl(deps.controlServer, async () => {
    await started;
    await cluster.startDeferred();
    return cluster;
  });
  return { ready, stop: () => cluster.stop() };
}
