import { TimeoutError } from "#base/clock";
import { sum } from "#base/collections";
import { realSeconds } from "#base/time";
import { someOf } from "#base/words";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import { Cluster } from "./cluster.ts";
import { serveControl } from "./control-service.ts";
import type { SupervisorDeps } from "./supervisor-deps.ts";

const CONTROL_PLANE_START_SECONDS = 60;
/** A kept store is checked, indexed and sent to the components before they are ready. */
const MIN_LOAD_BYTES_PER_SECOND = 4 * 2 ** 20;

export interface Supervisor {
  /** Resolves once every component is usable. If it rejects, some may still be running. */
  readonly ready: Promise<void>;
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
  const ready = startInTime(cluster, deps);
  // If the start fails, calls stay unanswered until the caller closes the server.
  const started = new Promise<Cluster>((resolve) => {
    ready.then(() => resolve(cluster)).catch(() => {});
  });
  serveControl(deps.controlServer, started);
  return { ready, stop: () => cluster.stop() };
}
