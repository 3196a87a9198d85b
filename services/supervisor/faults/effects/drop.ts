import { FAULTS } from "#faults/table";
import type { FaultEffect } from "./effect.ts";
import { clientsIn, impair, meansAllLinks, selectClients } from "./links.ts";

/** Loses a share of the change feed's messages on their way to a component. */
export const drop: FaultEffect = {
  apply: ({ processes }, _context, dropShare) => impair(processes, { dropShare }),
  undo: ({ processes }) => impair(processes, { dropShare: 0 }),

  impairmentOf: ({ link: { dropShare } }) =>
    dropShare > 0 ? `${FAULTS.drop.status} ${Number((dropShare * 100).toFixed(2))}%` : undefined,

  select: selectClients,
  selectToUndo: selectClients,

  extendTo: (added, { target, amount }) =>
    meansAllLinks(target) ? impair(clientsIn(added), { dropShare: amount }) : [],
};
