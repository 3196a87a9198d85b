import { FAULTS } from "#faults/table";
import { nodeOf } from "#protocol/names/component-names";
import { isOnAnyOf, type FaultEffect } from "./effect.ts";

/** Has nodes end their pods gracefully. Each then loses its power, and from that moment is like a killed node. */
export const shutdown: FaultEffect = {
  endsInPowerOff: true,

  apply({ nodes, processes }, { outages, shutdowns }, _amount, { notice = 0 }) {
    const running = nodes.filter(({ name }) => !outages.has(name, "off") && !shutdowns.has(name));
    for (const node of running) shutdowns.begin(node, notice);
    return processes.filter(isOnAnyOf(running));
  },

  // The remedy waits for the power-off, which leaves only a kill to undo.
  undo: () => [],

  impairmentOf: ({ name }, { shutdowns }) =>
    shutdowns.has(nodeOf(name)) ? FAULTS.shutdown.status : undefined,
};
