// Upstream: pkg/scheduler/framework/plugins/noderesources/least_allocated.go.
import { MAX_SCORE, type ScorePlugin } from "./plugin.ts";

const freeShare = (requested: number, room: number): number =>
  requested >= room ? 0 : Math.floor(((room - requested) * MAX_SCORE) / room);

/** Prefers the node with the largest share of its CPU and memory left. */
export const leastAllocated: ScorePlugin = {
  name: "NodeResourcesFit",
  weight: 1,
  score({ nonZeroRequests: { cpu = 0, memory = 0 } }, nodes) {
    return nodes.map(({ allocatable: { cpu: cpuRoom = 0, memory: memoryRoom = 0 }, allocation }) => {
      const free =
        freeShare(cpu + (allocation.nonZeroRequests.cpu ?? 0), cpuRoom) +
        freeShare(memory + (allocation.nonZeroRequests.memory ?? 0), memoryRoom);
      // A resource that the node lacks is left out of the average.
      return cpuRoom > 0 && memoryRoom > 0 ? Math.floor(free / 2) : free;
    });
  },
};
