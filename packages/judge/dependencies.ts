// Finds the Services that a pod calls, and which of them were down when it failed.
import {
  idOf,
  settingOf,
  type RecordedLoad,
  type RecordedPod,
  type Timeline,
  type Window,
} from "#record/record";
import { availableAt, outagesOf } from "./availability.ts";

const MAX_HOPS = 8;
const NEEDS = ["requestNeeds", "readinessNeeds", "livenessNeeds"] as const;

const runsOwnProgram = ({ containers }: RecordedPod): boolean =>
  containers.some(({ program }) => program === "own");

/**
 * The ids of the Services that a pod calls: those in a stand-in's profile, or those that a real program's settings
 * name.
 */
export function servicesCalledBy(pod: RecordedPod): string[] {
  const [ownNamespace] = pod.id.split("/");
  const needed = pod.containers.flatMap((container) => {
    const needs = NEEDS.flatMap((name) => settingOf(container, name) ?? []);
    return needs.map(({ service }) => {
      const [name, namespace = ownNamespace] = service.split(".");
      return idOf("Service", { namespace, name });
    });
  });
  const isStandIn = pod.containers.every(({ program }) => program === "stand-in");
  return [...new Set([...needed, ...(isStandIn ? [] : (pod.mentions ?? []))])];
}

/** The pods that the Service with that id has ever selected. */
export const podsBehind = ({ pods }: Timeline, service: string): RecordedPod[] =>
  pods.filter(({ services }) => services?.includes(service));

/** The pods, and every pod whose slowness could make one slow. A real program may call any in its namespace. */
export function podsNeededBy(timeline: Timeline, pods: Iterable<RecordedPod>): Set<RecordedPod> {
  const found = new Set(pods);
  const followed = new Set<string>();
  const follow = (key: string, podsOf: () => readonly RecordedPod[]): void => {
    if (followed.has(key)) return;
    followed.add(key);
    for (const pod of podsOf()) found.add(pod);
  };
  for (const each of found) {
    const namespace = `${each.id.split("/")[0]}/`;
    if (runsOwnProgram(each))
      follow(namespace, () => timeline.pods.filter(({ id }) => id.startsWith(namespace)));
    for (const service of servicesCalledBy(each)) follow(service, () => podsBehind(timeline, service));
  }
  return found;
}

/** The pods that a load's requests went to first. Undefined if the record does not show them. */
function podsReachedBy(timeline: Timeline, load: RecordedLoad): RecordedPod[] | undefined {
  const behind = podsBehind(timeline, load.service ?? "");
  // The Service of a load through the user's own Ingress controller is that controller's.
  const isThroughOwnController = load.entry !== undefined && timeline.ingressDelayMs === undefined;
  if (behind.length === 0 || isThroughOwnController) return undefined;
  const served = new Set(load.pods.map(({ pod }) => pod));
  return [...behind, ...timeline.pods.filter(({ name }) => served.has(name))];
}

/** Every pod whose slowness could make the requests of these loads slow. */
export function podsServing(timeline: Timeline, loads: readonly RecordedLoad[]): readonly RecordedPod[] {
  const reached = loads.map((load) => podsReachedBy(timeline, load));
  return reached.every((pods) => pods !== undefined)
    ? [...podsNeededBy(timeline, reached.flat())]
    : timeline.pods;
}

/** Whether a load's requests could depend on a workload. They could if the record does not show where they went. */
export function mayDependOn(timeline: Timeline, load: RecordedLoad, workload: string | undefined): boolean {
  const reached = podsReachedBy(timeline, load);
  if (!reached) return true;
  // The pods of one revision call the same Services.
  const revisions = new Map(reached.map((pod) => [`${pod.workload ?? pod.id} ${pod.revision}`, pod]));
  return [...revisions.values()].some((pod) =>
    [...podsNeededBy(timeline, [pod])].some((needed) => (needed.workload ?? needed.id) === workload),
  );
}

/** A Service that a failing pod calls, directly or through others, and that could not answer. */
export interface BrokenDependency {
  /** The Services from the first that the pod calls to the one at fault. */
  readonly chain: readonly string[];
  /** The pods of the last Service that could not serve. Empty if all its pods were gone. */
  readonly pods: readonly RecordedPod[];
  readonly atMs: number;
  /** False if the pod is a real program that may call it, and is not known to. */
  readonly isKnown: boolean;
}

/** The pods that kept a Service from answering at that time; undefined if it could. */
function failingPodsOf(timeline: Timeline, service: string, atMs: number): RecordedPod[] | undefined {
  const stateOf = ({ states }: RecordedPod): string =>
    states.findLast((each) => each.atMs <= atMs)?.state ?? "gone";
  const allPods = podsBehind(timeline, service);
  // The record holds nothing about a Service that leads outside the cluster.
  if (allPods.length === 0) return undefined;
  const pods = allPods.filter((pod) => !["gone", "succeeded"].includes(stateOf(pod)));
  const available = availableAt(timeline, pods, atMs);
  if (available.length === 0) return pods;
  // A pod that the API shows as ready gets its share of the calls, even if it cannot serve.
  const unresponsive = pods.filter((pod) => stateOf(pod) === "ready" && !available.includes(pod));
  return unresponsive.length > 0 ? unresponsive : undefined;
}

function brokenAmong(
  timeline: Timeline,
  services: readonly string[],
  atMs: number,
  chain: readonly string[],
): Omit<BrokenDependency, "isKnown"> | undefined {
  if (chain.length >= MAX_HOPS) return undefined;
  for (const service of services.filter((each) => !chain.includes(each))) {
    const pods = failingPodsOf(timeline, service, atMs);
    const isNodeDown = outagesOf(timeline.faults).some(
      ({ node, fromMs, toMs }) => fromMs <= atMs && atMs < toMs && pods?.some((pod) => pod.node === node),
    );
    const next = [...new Set(podsBehind(timeline, service).flatMap(servicesCalledBy))];
    const deeper = isNodeDown ? undefined : brokenAmong(timeline, next, atMs, [...chain, service]);
    if (deeper) return deeper;
    if (pods) return { chain: [...chain, service], pods, atMs };
  }
  return undefined;
}

/** The deepest Service in the pod's chain of calls that was down at the start or the end of the window. */
export function brokenDependencyOf(
  timeline: Timeline,
  pod: RecordedPod,
  window: Window,
): BrokenDependency | undefined {
  const brokenIn = (services: readonly string[]): Omit<BrokenDependency, "isKnown"> | undefined => {
    const others = services.filter((service) => !pod.services?.includes(service));
    return brokenAmong(timeline, others, window.toMs, []) ?? brokenAmong(timeline, others, window.fromMs, []);
  };
  const known = brokenIn(servicesCalledBy(pod));
  if (known) return { ...known, isKnown: true };
  if (!runsOwnProgram(pod)) return undefined;
  const namespace = `${pod.id.split("/")[0]}/`;
  const all = new Set(timeline.pods.flatMap(({ services = [] }) => services));
  const possible = brokenIn([...all].filter((service) => service.startsWith(namespace)));
  return possible && { ...possible, isKnown: false };
}
