// Which eviction thresholds a node has crossed, and the conditions that follow.
import { clusterSeconds, realMs, type Moment } from "#base/time";
import {
  hardThresholds,
  levelOf,
  podMemoryBytes,
  signalCapacity,
  SIGNALS,
} from "#protocol/settings/node-resources";
import type { NodeSize, Signal } from "#protocol/settings/node-resources";

export type PressureCondition = "MemoryPressure" | "DiskPressure";
export type EvictionResource = "memory" | "ephemeral-storage" | "inodes";

/** What is in use, by resource. One that was not measured is absent. */
export type UsageByResource = Readonly<Partial<Record<EvictionResource, number>>>;

export interface ThresholdCrossing {
  readonly signal: Signal;
  readonly resource: EvictionResource;
  readonly isHard: boolean;
  readonly threshold: number;
  readonly available: number;
  readonly sinceMs: number;
  /** It has lasted for its grace period. */
  readonly gracePeriodMet: boolean;
}

export interface PressureState {
  /** In the order in which they are dealt with. */
  readonly crossings: readonly ThresholdCrossing[];
  /** The node's conditions, each with when it last had a cause. */
  readonly conditions: ReadonlyMap<PressureCondition, number>;
}

export const NO_PRESSURE: PressureState = { crossings: [], conditions: new Map() };
const DEFAULT_TRANSITION_MS = 300_000;

function resourceOf(signal: Signal): EvictionResource {
  if (signal === "memory.available") return "memory";
  return signal.endsWith(".available") ? "ephemeral-storage" : "inodes";
}

function crossingsOf(
  node: NodeSize,
  before: readonly ThresholdCrossing[],
  used: UsageByResource,
  now: Moment,
): ThresholdCrossing[] {
  const { soft, softGraceMs, minimumReclaim } = node.resources?.eviction ?? {};
  return SIGNALS.flatMap((signal) =>
    [true, false].flatMap((isHard) => {
      const resource = resourceOf(signal);
      const threshold = levelOf(node, signal, isHard ? hardThresholds(node) : soft);
      if (used[resource] === undefined || threshold === 0) return [];
      const room = resource === "memory" ? podMemoryBytes(node) : signalCapacity(node, signal);
      const available = Math.max(0, room - used[resource]);
      const earlier = before.find((crossing) => crossing.signal === signal && crossing.isHard === isHard);
      // Once it has begun to evict, a node goes on until it has some room to spare.
      if (available >= threshold + (earlier?.gracePeriodMet ? levelOf(node, signal, minimumReclaim) : 0))
        return [];
      const sinceMs = earlier?.sinceMs ?? now.epochMs;
      const gracePeriodMet = isHard || now.hasElapsed(realMs(softGraceMs?.[signal] ?? 0), { since: sinceMs });
      return [{ signal, resource, isHard, threshold, available, sinceMs, gracePeriodMet }];
    }),
  );
}

/** A condition begins with the crossing, grace period or not, and outlasts it so that it does not flap. */
export function nextPressure(
  node: NodeSize,
  before: PressureState,
  used: UsageByResource,
  now: Moment,
): PressureState {
  const crossings = crossingsOf(node, before.crossings, used, now);
  const transition = clusterSeconds((node.resources?.eviction?.transitionMs ?? DEFAULT_TRANSITION_MS) / 1000);
  const conditions = new Map(
    [...before.conditions].filter(([, since]) => !now.hasElapsed(transition, { since })),
  );
  for (const { resource } of crossings) {
    conditions.set(resource === "memory" ? "MemoryPressure" : "DiskPressure", now.epochMs);
  }
  return { crossings, conditions };
}
