// Which Services a pod calls, and which of those were down when it failed.
import { idOf, settingOf, type RecordedPod, type Timeline, type Window } from "#record/record";
import { availableAt, outagesOf } from "./availability.ts";

const MAX_HOPS = 8;
const NEEDS = ["requestNeeds", "readinessNeeds", "livenessNeeds"] as const;

const runsOwnProgram = ({ containers }: RecordedPod): boolean =>
  containers.some(({ program }) => program === "own");

/** A stand-in calls what its profile says. Of a real program, only the names that it was given are known. */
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

export const podsBehind = ({ pods }: Timeline, service: string): RecordedPod[] =>
  pods.filter(({ services }) => services?.includes(service));

/** The pod, and every pod whose slowness could make it slow. A real program may call any in its namespace. */
export function podsNeededBy(timeline: Timeline, pod: RecordedPod): Set<RecordedPod> {
  const found = new Set([pod]);
  for (const each of found) {
    const namespace = `${each.id.split("/")[0]}/`;
    if (runsOwnProgram(each))
      for (const other of timeline.pods) if (other.id.startsWith(namespace)) found.add(other);
    for (const service of servicesCalledBy(each))
      for (const called of podsBehind(timeline, service)) found.add(called);
  }
  return found;
}

/** A Service that a failing pod calls, directly or through others, and that could not answer. */
export interface BrokenDependency {
  /** The Services from the first that the pod calls to the one at fault. */
  readonly chain: readonly string[];
  /** That one's pods which could not serve. It is empty if its pods were all gone. */
  readonly pods: readonly RecordedPod[];
  readonly atMs: number;
  /** False if the pod is a real program that may call it, and is not known to. */
  readonly isKnown: boolean;
}

/** The pods that kept a Service from answering at that time; undefined if it could. */
function failingPodsOf(timeline: Timeline, service: string, atMs: number): RecordedPod[] | undefined {
  const stateOf = ({ states }: RecordedPod): string =>
    states.findLast((each) => each.atMs <= atMs)?.state ?? "gone";
  const everHad = podsBehind(timeline, service);
  // Nothing is on record of one that leads outside the cluster.
  if (everHad.length === 0) return undefined;
  const pods = everHad.filter((pod) => !["gone", "succeeded"].includes(stateOf(pod)));
  const available = availableAt(timeline, pods, atMs);
  if (available.length === 0) return pods;
  // A pod that the API has ready gets its share of the calls, whatever has become of it.
  const silent = pods.filter((pod) => stateOf(pod) === "ready" && !available.includes(pod));
  return silent.length > 0 ? silent : undefined;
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

/** The Service at the far end of the pod's calls that was down at either end of the window. */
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
