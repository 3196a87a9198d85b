// One pass over all nodes, because whether one is tainted depends on how the others are.
import type { Instant, Moment } from "#base/time";
import { EventRecorder, normal } from "#component/event-recorder";
import type { ObjectChange } from "#component/object-cache";
import { leases, nodes } from "#kube/resources";
import type { Node } from "#kube/types";
import { NODE_LEASE_NAMESPACE, NODE_MONITOR_PERIOD } from "#protocol/settings/timings";
import { together } from "../shared/actions.ts";
import { reconcile, synced, type Context, type Decision } from "../shared/context.ts";
import { failureZoneOf, hasEvictionTaint, planEvictionTaints } from "./eviction-taints.ts";
import { planHealth, readinessOf, readyConditionOf } from "./health.ts";
import { Heartbeats } from "./heartbeats.ts";

export const NODE_CONTROLLER = "node-controller";

interface Observed {
  readonly nodes: readonly Node[];
  readonly silentSince: (node: string, now: Moment) => Instant;
  readonly lastTaintedIn: ReadonlyMap<string, Moment>;
}

function planMonitor({ nodes: all, silentSince, lastTaintedIn }: Observed, now: Moment): Decision {
  // Conditions first: taints must be judged on all the failures of this pass, and not on the first.
  const verdicts = all.flatMap((node) => planHealth(node, silentSince(node.metadata.name, now), now));
  const { actions, wakeIn } =
    verdicts.length > 0 ? { actions: verdicts } : planEvictionTaints(all, lastTaintedIn, now);
  return { actions: together(actions), wakeIn: now.soonest(NODE_MONITOR_PERIOD, wakeIn) };
}

function announce({ key, before, after, object }: ObjectChange<Node>, events: EventRecorder): void {
  if (!before)
    events.record(
      object,
      normal("RegisteredNode", `Node ${key} event: Registered Node ${key} in Controller`),
    );
  else if (!after)
    events.record(object, normal("RemovingNode", `Node ${key} event: Removing Node ${key} from Controller`));
  else if (readinessOf(before) === "True" && readinessOf(after) !== "True") {
    events.record(object, normal("NodeNotReady", `Node ${key} status is now: NodeNotReady`));
  }
}

export async function startNodeMonitor(context: Context): Promise<void> {
  const { api, informers, clock } = context;
  const [allNodes, allLeases] = await synced(informers.of(nodes), informers.of(leases));
  const events = new EventRecorder(api, { component: NODE_CONTROLLER }, context);
  const heartbeats = new Heartbeats(clock.now());
  const lastTaintedIn = new Map<string, Moment>();

  allLeases.onChange(({ before, after }) => {
    const now = clock.now();
    heartbeats.noteSignOfLife(now);
    if (after?.metadata.namespace !== NODE_LEASE_NAMESPACE || before?.spec.renewTime === after.spec.renewTime)
      return;
    if (allNodes.get(after.metadata.name)) heartbeats.noteHeartbeat(after.metadata.name, now);
  });
  allNodes.onChange((change) => {
    const { key, before, after } = change;
    announce(change, events);
    if (!after) return heartbeats.forget(key);
    const [was, is] = [readyConditionOf(before), readyConditionOf(after)];
    // "Unknown" is this controller's own word, and no news from the node.
    const reported =
      is?.status !== "Unknown" &&
      (was?.status !== is?.status || was?.lastHeartbeatTime !== is?.lastHeartbeatTime);
    if (!before || reported) heartbeats.noteHeartbeat(key, clock.now());
    if (before && !hasEvictionTaint(before) && hasEvictionTaint(after))
      lastTaintedIn.set(failureZoneOf(after), clock.now());
  });

  reconcile<Observed>(context, {
    name: "node-lifecycle",
    watch(enqueue) {
      enqueue("");
      allNodes.onChange(({ before, after, storedAtMs }) => {
        const changed =
          readinessOf(before) !== readinessOf(after) || hasEvictionTaint(before) !== hasEvictionTaint(after);
        if (changed) enqueue("", storedAtMs);
      });
    },
    observe: () => ({
      nodes: allNodes.list(),
      silentSince: (node, now) => heartbeats.silentSince(node, now),
      lastTaintedIn,
    }),
    plan: planMonitor,
  });
}
