// Which eviction thresholds a node has crossed, and the conditions that follow (`pkg/kubelet/eviction/helpers.go`).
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

/** The amount in use of each resource. A resource that was not measured is absent. */
export type UsageByResource = Readonly<Partial<Record<EvictionResource, number>>>;

export interface ThresholdCrossing {
  readonly signal: Signal;
  readonly resource: EvictionResource;
  readonly isHard: boolean;
  readonly threshold: number;
  readonly available: number;
  readonly sinceMs: number;
  /** Whether the threshold has been crossed for its whole grace period. */
  readonly gracePeriodMet: boolean;
}

export interface PressureState {
  /** The crossed thresholds, in the order in which they are acted on. */
  readonly crossings: readonly ThresholdCrossing[];
  /** The node's pressure conditions, each with the last time that one of its thresholds was crossed. */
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
      const capacity = resource === "memory" ? podMemoryBytes(node) : signalCapacity(node, signal);
      const available = Math.max(0, capacity - used[resource]);
      const earlier = before.find((crossing) => crossing.signal === signal && crossing.isHard === isHard);
      // Once a node has begun to evict, it goes on until it has also freed the minimum reclaim.
      if (available >= threshold + (earlier?.gracePeriodMet ? levelOf(node, signal, minimumReclaim) : 0))
        return [];
      const sinceMs = earlier?.sinceMs ?? now.epochMs;
      const gracePeriodMet = isHard || now.hasElapsed(realMs(softGraceMs?.[signal] ?? 0), { since: sinceMs });
      return [{ signal, resource, isHard, threshold, available, sinceMs, gracePeriodMet }];
    }),
  );
}

/**
 * Gives the state after a new usage sample. A condition begins as soon as a threshold is crossed, even within its
 * grace period, and lasts for the transition period afterwards, so that it does not flap.
 */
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
