// Works out the links that the cluster's objects declare, and the links that a fault's rule acts on.
import { groupBy } from "#base/collections";
import type { FaultRule } from "#faults/rules";
import { formatTarget, OBJECT_KINDS, objectTargetOf, type ObjectKind } from "#faults/targets";
import { namesService } from "#kube/mentions";
import { hasLabels } from "#kube/selectors";
import { keyOfObject, objectOfKey } from "../keys.ts";
import type { LinkRow } from "../protocol.ts";
import type { ServiceSummary } from "./service-summaries.ts";
import type { OwnerSummary } from "./summaries.ts";

export type Link = Pick<LinkRow, "from" | "to" | "basis">;

export const workloadsSelectedBy = (
  { namespace, selector }: ServiceSummary,
  workloads: readonly OwnerSummary[],
): OwnerSummary[] =>
  selector
    ? workloads.filter((each) => each.namespace === namespace && hasLabels(selector, each.template?.labels))
    : [];

/** The links from an Ingress's or a route's rules to Services, and from Gateways to their routes. */
export const ruleLinks = (services: readonly ServiceSummary[]): Link[] =>
  services.flatMap(({ key, backends = [], gateways = [] }) => [
    ...backends.map((to): Link => ({ from: key, to, basis: "rule" })),
    ...gateways.map((from): Link => ({ from, to: key, basis: "rule" })),
  ]);

/** The links from each workload to the Services that its variables and arguments name. */
export function settingsLinks(
  workloads: readonly OwnerSummary[],
  services: readonly ServiceSummary[],
): Link[] {
  const byName = groupBy(
    services.filter(({ kind }) => kind === "Service"),
    ({ name }) => name,
  );
  return workloads.flatMap(({ key, namespace, template: { settings = [] } = {} }) =>
    [...new Set(settings.join(" ").match(/[a-z0-9-]+/g))]
      .flatMap((word) => byName.get(word) ?? [])
      .filter((service) => namesService(settings, namespace, service))
      .map((service): Link => ({ from: key, to: service.key, basis: "settings" })),
  );
}

/** The key of the object that a fault's target names. Undefined for a node, a zone or DNS. */
export function keyOfTarget(target: string | undefined): string | undefined {
  const object = objectTargetOf(target ?? "");
  return object && keyOfObject(object);
}

/** The target by which a fault names the pods of an object. Undefined if it is of a kind that faults cannot name. */
export function targetOfKey(key: string): string | undefined {
  const object = objectOfKey(key);
  return object.kind in OBJECT_KINDS
    ? formatTarget({ ...object, kind: object.kind as ObjectKind })
    : undefined;
}

/** The UIDs of the pods at each end of a link or a rule. A load, an Ingress and other clients have none. */
export interface Ends {
  readonly callers?: ReadonlySet<string>;
  readonly callees: ReadonlySet<string>;
}

const overlap = (a: ReadonlySet<string> | undefined, b: ReadonlySet<string>): boolean =>
  a !== undefined && [...a].some((uid) => b.has(uid));

/** Whether a rule acts on a link's packets, on their way there or back. A rule without callers holds for any peer. */
export function strikes(rule: Ends, link: Ends): boolean {
  const isPeer = (pods: Ends["callers"]): boolean => !rule.callers || overlap(pods, rule.callers);
  return (
    (overlap(link.callees, rule.callees) && isPeer(link.callers)) ||
    (overlap(link.callers, rule.callees) && isPeer(link.callees))
  );
}

/** Whether a rule names a link's own ends, which holds even while they have no pods. */
export const namesLink = ({ target, options: { from } }: FaultRule, link: Link): boolean =>
  keyOfTarget(target) === link.to && (from === undefined || keyOfTarget(from) === link.from);
