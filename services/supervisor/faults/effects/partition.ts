import { FAULTS } from "#faults/table";
import { nodeOf } from "#protocol/names/component-names";
import { isOnAnyOf, type FaultEffect } from "./effect.ts";

/** Disconnects nodes from the network, and leaves their processes running. */
export const partition: FaultEffect = {
  async apply({ nodes, processes }, { outages }) {
    return processes.filter(isOnAnyOf(await outages.begin(nodes, "partition")));
  },

  async undo({ nodes, processes }, { outages }) {
    return processes.filter(isOnAnyOf(await outages.end(nodes, "partition")));
  },

  impairmentOf: ({ name }, { outages }) =>
    outages.has(nodeOf(name), "partition") ? FAULTS.partition.status : undefined,
};
