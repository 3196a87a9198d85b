// Upstream: pkg/scheduler/framework/plugins/noderesources/balanced_allocation.go.
import { MAX_SCORE, type ScorePlugin } from "./plugin.ts";

/** Prefers the node whose CPU and memory would be equally full. */
export const balancedAllocation: ScorePlugin = {
  name: "NodeResourcesBalancedAllocation",
  weight: 1,
  score({ requests: { cpu = 0, memory = 0 } }, nodes) {
    // Pods that ask for nothing change no balance, and would all pile onto the best balanced node.
    if (cpu === 0 && memory === 0) return undefined;
    return nodes.map(({ allocatable, allocation }) => {
      if (!allocatable.cpu || !allocatable.memory) return MAX_SCORE;
      const cpuShare = Math.min(1, (cpu + (allocation.requests.cpu ?? 0)) / allocatable.cpu);
      const memoryShare = Math.min(1, (memory + (allocation.requests.memory ?? 0)) / allocatable.memory);
      return Math.floor((1 - Math.abs(cpuShare - memoryShare) / 2) * MAX_SCORE);
    });
  },
};
