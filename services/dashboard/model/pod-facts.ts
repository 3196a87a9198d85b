// Collects what kubedrill knows of pods and Kubernetes does not: the faults that are in force on them.
import { groupBy } from "#base/collections";
import { describeFault } from "#faults/request";
import type { RuleRecord } from "#faults/rules";
import { objectTargetOf } from "#faults/targets";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { keyOfObject } from "../keys.ts";
import type { ContainerFacts } from "./page-model.ts";

const MAX_INJECTED_TARGETS = 20;

/** By each pod's UID. */
export const containerFactsIn = (readings: readonly ContainerReading[]): Map<string, ContainerFacts> =>
  new Map(
    [...groupBy(readings, ({ podUid }) => podUid)].map(([uid, own]) => [
      uid,
      {
        injected: [...new Set(own.flatMap(({ injected = [] }) => injected))],
        hasStandIn: own.some(({ program }) => program === "stand-in"),
      },
    ]),
  );

/** The faults on all traffic to a pod, by its name as a fault's target. A fault on one peer's belongs to their link. */
export function trafficFaultsIn(rules: readonly RuleRecord[]): Map<string, string[]> {
  const faults = new Map<string, string[]>();
  for (const rule of rules) {
    if (rule.enforcer !== "traffic" || rule.options.from !== undefined) continue;
    for (const pod of rule.pods ?? []) faults.set(pod, [...(faults.get(pod) ?? []), describeFault(rule)]);
  }
  return faults;
}

/** The keys of the pods and workloads that the fault log has an injection for, the latest first. */
export function injectedTargetsIn(
  log: readonly { readonly verb: string; readonly target: string }[],
): string[] {
  const keys = log.flatMap(({ verb, target }) => {
    const [name = "", namespace] = target.split(" in ");
    const object = verb.startsWith("inject ") ? objectTargetOf(name, namespace) : undefined;
    return object ? keyOfObject(object) : [];
  });
  return [...new Set(keys.reverse())].slice(0, MAX_INJECTED_TARGETS);
}
