// Helpers for the faults that impair a component's connections to the API server and the bus.
import { isApiClient } from "#faults/targets";
import type { LinkState } from "#protocol/messages/faults";
import type { SupervisedProcess } from "../../components/supervised-process.ts";
import type { EffectContext, Selection } from "./effect.ts";

export const API_SERVER = "api-server";

/** Whether a target is the far end of every client's link, so that it stands for all of them. */
export const meansAllLinks = (target: string): boolean => target === API_SERVER || target === "nats";

export const clientsIn = (processes: readonly SupervisedProcess[]): SupervisedProcess[] =>
  processes.filter(({ name }) => isApiClient(name));

/** Returns the processes whose link changed. */
export const impair = (
  processes: readonly SupervisedProcess[],
  change: Partial<LinkState>,
): SupervisedProcess[] => processes.filter((process) => process.impair(change));

export function selectClients(
  target: string,
  named: Selection,
  { components }: EffectContext,
): SupervisedProcess[] {
  return clientsIn(meansAllLinks(target) ? components.all : named.processes);
}
