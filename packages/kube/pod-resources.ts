// A pod's effective requests and limits, and its QoS class.
// Upstream: staging/src/k8s.io/component-helpers/resource/helpers.go and pkg/apis/core/v1/helper/qos/qos.go.
import { allContainers, isSidecar, longRunningContainers } from "./pods.ts";
import { toMillis, toUnits } from "./quantity.ts";
import type { PodSpec, ResourceList } from "./types.ts";

/** Amounts by resource name: CPU in millicores, everything else in whole units. */
export type Amounts = Record<string, number>;

export function amountsOf(list: ResourceList = {}): Amounts {
  return Object.fromEntries(
    Object.entries(list).map(([name, quantity]) => [
      name,
      name === "cpu" ? toMillis(quantity) : toUnits(quantity),
    ]),
  );
}

function combine(a: Amounts, b: Amounts, merge: (a: number, b: number) => number): Amounts {
  const result = { ...a };
  for (const [name, amount] of Object.entries(b)) result[name] = merge(result[name] ?? 0, amount);
  return result;
}

export const addAmounts = (a: Amounts, b: Amounts): Amounts => combine(a, b, (x, y) => x + y);
export const maxAmounts = (a: Amounts, b: Amounts): Amounts => combine(a, b, Math.max);

/**
 * The pod's effective requests or limits: the most that it needs at any one time. An init container runs beside
 * the sidecars declared before it. `unstated` gives the amounts for resources that a container leaves out.
 */
export function podAmounts(spec: PodSpec, side: "requests" | "limits", unstated: Amounts = {}): Amounts {
  const of = (list: ResourceList | undefined): Amounts => ({ ...unstated, ...amountsOf(list) });
  let sidecars: Amounts = {};
  let initPeak: Amounts = {};
  for (const container of spec.initContainers ?? []) {
    const together = addAmounts(sidecars, of(container.resources?.[side]));
    if (isSidecar(container)) sidecars = together;
    initPeak = maxAmounts(initPeak, together);
  }
  const running = longRunningContainers(spec).map(({ resources }) => of(resources?.[side]));
  const containers = maxAmounts(running.reduce(addAmounts, {}), initPeak);
  const total = { ...containers, ...amountsOf(spec.resources?.[side]) };
  // Overhead raises a limit, but gives none to a pod that is unlimited.
  const overhead = Object.entries(amountsOf(spec.overhead)).filter(
    ([name]) => side === "requests" || total[name],
  );
  return addAmounts(total, Object.fromEntries(overhead));
}

export const podRequests = (spec: PodSpec): Amounts => podAmounts(spec, "requests");

export function qosClass(spec: PodSpec): "BestEffort" | "Burstable" | "Guaranteed" {
  const podLevel = { ...spec.resources?.requests, ...spec.resources?.limits };
  const stated =
    Object.keys(podLevel).length > 0 ? [spec.resources] : allContainers(spec).map((c) => c.resources);
  const pairs = stated.flatMap((resources) =>
    ["cpu", "memory"].map((name) => ({
      request: toMillis(resources?.requests?.[name]),
      limit: toMillis(resources?.limits?.[name]),
    })),
  );
  if (pairs.every(({ request, limit }) => request === 0 && limit === 0)) return "BestEffort";
  return pairs.every(({ request, limit }) => limit > 0 && request === limit) ? "Guaranteed" : "Burstable";
}
