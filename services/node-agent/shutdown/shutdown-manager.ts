// Graceful node shutdown. Upstream: pkg/kubelet/nodeshutdown/nodeshutdown_manager_linux.go.
import type { Clock } from "#base/clock";
import { realMs, realSeconds, type Duration } from "#base/time";
import { normal, type EventRecorder } from "#component/event-recorder";
import type { Node, Pod } from "#kube/types";
import { NODE_SHUTDOWN } from "#kube/well-known";
import type { ShutdownGroup } from "#protocol/settings/kubelet";
import type { Eviction } from "../eviction/evictions.ts";
import { groupByPriority } from "./groups.ts";

const POLL_PERIOD = realMs(50);
/** How long the agent outlives the last grace period, in which time it can report the last pods. */
const LAST_REPORT_TIMEOUT = realSeconds(2);

export interface ShutdownDeps {
  readonly clock: Clock;
  readonly events: Pick<EventRecorder, "record">;
  readonly node: () => Node;
}

export interface PodsOfNode {
  activePods(): Pod[];
  evict(eviction: Omit<Eviction, "signal">, reason: string): void;
  rejectNewPods(): void;
  /** Whether the API has the final status of every pod. */
  readonly hasReportedAll: boolean;
}

export interface NodeStatusReporter {
  setShuttingDown(): void;
  /** Whether the stored Node says that it is not Ready. */
  readonly hasReportedNotReady: boolean;
}

/** Ends a node's pods, lowest priority first, and resolves when the machine may power off. */
export async function shutDownGracefully(
  groups: readonly ShutdownGroup[],
  pods: PodsOfNode,
  reporter: NodeStatusReporter,
  { clock, events, node }: ShutdownDeps,
): Promise<void> {
  if (groups.length === 0) return;
  events.record(node(), normal("Shutdown", "Shutdown manager detected shutdown event"));
  pods.rejectNewPods();
  reporter.setShuttingDown();
  const { reason, message } = NODE_SHUTDOWN.terminated;
  for (const group of groupByPriority(groups, pods.activePods())) {
    const { graceSeconds } = group;
    for (const pod of group.pods) pods.evict({ pod, message, graceSeconds, isDisruption: true }, reason);
    const uids = new Set(group.pods.map(({ metadata }) => metadata.uid));
    const haveEnded = (): boolean => !pods.activePods().some(({ metadata }) => uids.has(metadata.uid));
    await waitUntil(haveEnded, realSeconds(graceSeconds), clock);
  }
  await waitUntil(() => pods.hasReportedAll && reporter.hasReportedNotReady, LAST_REPORT_TIMEOUT, clock);
}

async function waitUntil(holds: () => boolean, limit: Duration, clock: Clock): Promise<void> {
  const since = clock.now();
  while (!holds() && !clock.now().hasElapsed(limit, { since })) await clock.sleep(POLL_PERIOD);
}
