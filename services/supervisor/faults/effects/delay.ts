import { FAULTS } from "#faults/table";
import { isApiClient } from "#faults/targets";
import { formatGoDuration } from "#kube/go-duration";
import type { FaultEffect } from "./effect.ts";
import { API_SERVER, clientsIn, impair, meansAllLinks, selectClients } from "./links.ts";

/** Adds latency to each API call that a component makes, or that the API server answers. */
export const delay: FaultEffect = {
  apply: ({ processes }, _context, delayMs) => impair(processes, { delayMs }),
  undo: ({ processes }) => impair(processes, { delayMs: 0 }),

  impairmentOf: ({ link: { delayMs } }) =>
    delayMs > 0 ? `${FAULTS.delay.status} ${formatGoDuration(delayMs)}` : undefined,

  // The API server holds each request itself, so callers outside the cluster and nodes added later wait too.
  select: (target, named, context) =>
    target === API_SERVER ? named.processes : selectClients(target, named, context),

  selectToUndo: (target, named, { components }) =>
    meansAllLinks(target)
      ? components.all.filter(({ name }) => name === API_SERVER || isApiClient(name))
      : named.processes,

  // A delay of the API server begins and ends for all of its clients too.
  affectedBy(changed, { components }) {
    const apiServer = changed.find(({ name }) => name === API_SERVER);
    return apiServer ? [apiServer, ...clientsIn(components.all)] : changed;
  },

  extendTo: (added, { target, amount }) =>
    target === "nats" ? impair(clientsIn(added), { delayMs: amount }) : [],
};
