import { groupOf, isElected } from "#protocol/names/component-names";
import { HOLLOW_HOST } from "#protocol/settings/node-pools";

/**
 * The kinds of thing that a fault's TARGET can name. `node` is one or more whole nodes, and `api-client` is a
 * component that works through the API server and the bus. `other-component` covers the store and the runtimes.
 */
export const TARGET_KINDS = ["node", "api-client", "api-server", "bus", "other-component"] as const;

export type TargetKind = (typeof TARGET_KINDS)[number];

export const isApiClient = (component: string): boolean =>
  isElected(component) || ["node-agent", "node-autoscaler", "proxy"].includes(groupOf(component));

/** Tells the kind of a target from its spelling, whether or not the cluster has such a target. */
export function kindOfTarget(target: string): TargetKind {
  if (/^(node|zone)\//.test(target) || target === HOLLOW_HOST) return "node";
  if (target === "api-server") return "api-server";
  if (target === "nats") return "bus";
  return isApiClient(target) ? "api-client" : "other-component";
}
