import type { ComponentDeps } from "#base/component-deps";
import { realSeconds } from "#base/time";
import type { EventNote, EventRecorder } from "#component/event-recorder";
import type { Container, Node } from "#kube/types";
import type { PodNetwork } from "#pod-network/pod-network";
import type { Image } from "#proto/node";
import type { Capabilities } from "#protocol/settings/isolation";
import type { ClusterObjects } from "../cluster-objects.ts";
import { ConfigError, type ConfigLookup } from "../config/config-lookup.ts";
import type { PodFacts } from "../config/downward-api.ts";
import type { StorageLookup } from "../config/stored-volumes.ts";
import type { Prober } from "../probes/prober.ts";
import type { PodView } from "../runtime/pod-view.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { PodMetrics } from "./pod-metrics.ts";
import { isEphemeral, isInit, type PodState } from "./pod-state.ts";

/** What the pods of one node share. */
export interface NodeContext extends ComponentDeps {
  readonly capabilities: Capabilities;
  readonly podNetwork: PodNetwork;
  readonly hollow: boolean;
  readonly hostIp: string;
  /** How long a container that no probe holds back runs before it is shown as running, and so as ready. */
  readonly settleMs: number;
  readonly node: () => Node;
  readonly runtime: Runtime;
  readonly prober: Prober;
  readonly objects: ClusterObjects;
  readonly events: Pick<EventRecorder, "record">;
  /** The images that have been pulled, by name. */
  readonly images: Map<string, Image>;
}

/** What the actions on one pod work with. */
export interface PodContext {
  readonly node: NodeContext;
  readonly state: PodState;
  readonly view: PodView;
  readonly config: ConfigLookup & StorageLookup;
  /** Absent for a hollow pod: a hundred thousand would swamp the page. */
  readonly metrics: PodMetrics | undefined;
}

const REFRESH_LIMIT = realSeconds(1);
/** A hollow container gets one event, `Hollow`, in place of these. */
const SIGNS_OF_A_PROGRAM = new Set(["Pulling", "Pulled", "NoEffect", "Created", "Started"]);

export function announce({ node, state }: PodContext, note: EventNote, container?: Container): void {
  if (node.hollow && SIGNS_OF_A_PROGRAM.has(note.reason)) return;
  let list = container && isInit(state, container) ? "initContainers" : "containers";
  if (container && isEphemeral(state, container)) list = "ephemeralContainers";
  node.events.record(state.pod, container ? { ...note, fieldPath: `spec.${list}{${container.name}}` } : note);
}

export const factsOf = ({ node, state, view }: PodContext): PodFacts => ({
  pod: state.pod,
  podIp: view.sandbox?.ip,
  hostIp: node.hostIp,
  allocatable: node.node().status.allocatable ?? {},
});

/** A pod can arrive before the ConfigMap that was made for it, so only a fresh cache may call one missing. */
export async function withFreshConfig<T>({ clock, objects }: NodeContext, read: () => T): Promise<T> {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
  }
  await clock.atMost(REFRESH_LIMIT, objects.caches.refreshConfig());
  return read();
}
