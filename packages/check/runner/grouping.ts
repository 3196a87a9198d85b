// Which workloads can be disrupted at once, so that many take little longer than one.
import { sum } from "#base/collections";
import { podsOfWorkload } from "#judge/advice/workloads";
import { servicesCalledBy } from "#judge/dependencies";
import { idOf, stateNow, type RecordedContainer, type RecordedPod, type Timeline } from "#record/record";
import type { WorkloadSubject } from "../model/scenario-run.ts";

/** Each has a load generator of its own, of which a cluster runs no more. */
const MAX_AT_ONCE = 8;
/** What a small host can send while pods start and stop. */
const MAX_TOTAL_RATE = 300;
/** In this time, a core that is mostly taken by the load can start one pod and stop another. */
const REPLACEMENT_MS = 2000;

export const batchSizeAt = (ratePerSecond: number): number =>
  Math.max(1, Math.min(MAX_AT_ONCE, Math.floor(MAX_TOTAL_RATE / ratePerSecond)));

/** When each of several rollouts begins. All at once, they would take the CPU that their load needs. */
export const rolloutDelaysMs = (podCounts: readonly number[], cpuCount: number): number[] =>
  podCounts.map((_, at) => (sum(podCounts.slice(0, at)) * REPLACEMENT_MS) / cpuCount);

export const readyPodsOf = (timeline: Timeline, candidate: Pick<WorkloadSubject, "id">): RecordedPod[] =>
  podsOfWorkload(timeline, candidate).filter((pod) => stateNow(pod) === "ready");

/** Without init containers, which end before they are measured. */
const measuredContainers = (
  timeline: Timeline,
  candidate: Pick<WorkloadSubject, "id">,
): RecordedContainer[] =>
  podsOfWorkload(timeline, candidate).flatMap(({ containers }) =>
    containers.filter(({ usage }) => usage.length > 0),
  );

/** Whether it runs only stand-ins, none of which has such a setting. */
export function runsOnlyStandIns(
  timeline: Timeline,
  candidate: Pick<WorkloadSubject, "id">,
  without = /^$/,
): boolean {
  const containers = measuredContainers(timeline, candidate);
  return (
    containers.length > 0 &&
    containers.every(
      ({ program, profile = {} }) =>
        program === "stand-in" && !Object.keys(profile).some((key) => without.test(key)),
    )
  );
}

/** Whether a request costs it nothing, so that no rate could strain it. */
export const hasFreeRequests = (timeline: Timeline, candidate: WorkloadSubject): boolean =>
  runsOnlyStandIns(timeline, candidate, /PerRequest$|^concurrency$|^burn$|^requestNeeds$/);

export const chunksOf = <T>(items: readonly T[], size: number): T[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));

/**
 * Two go apart if one may call the other, or its failures would count as the other's. A real program may call
 * anything in its namespace. So do two that share a Service or a budget.
 */
export function batchesOf(
  timeline: Timeline,
  candidates: readonly WorkloadSubject[],
  maxSize: number,
): WorkloadSubject[][] {
  const servicesOf = ({ workload }: WorkloadSubject): string[] =>
    workload.services.map(({ metadata }) => idOf("Service", metadata));
  const sharedOf = (candidate: WorkloadSubject): string[] => [
    ...servicesOf(candidate),
    ...candidate.workload.budgets.map(({ metadata }) => idOf("PodDisruptionBudget", metadata)),
  ];
  const callsDirectly = (caller: WorkloadSubject, other: WorkloadSubject): boolean =>
    (caller.namespace === other.namespace && !runsOnlyStandIns(timeline, caller)) ||
    podsOfWorkload(timeline, caller)
      .flatMap(servicesCalledBy)
      .some((service) => servicesOf(other).includes(service));
  const reach = new Map(
    candidates.map((caller) => {
      const reached = new Set([caller]);
      for (const each of reached)
        for (const other of candidates) if (callsDirectly(each, other)) reached.add(other);
      return [caller, reached];
    }),
  );
  const clash = (a: WorkloadSubject, b: WorkloadSubject): boolean =>
    Boolean(reach.get(a)?.has(b) || reach.get(b)?.has(a)) ||
    sharedOf(a).some((key) => sharedOf(b).includes(key));
  const isFull = (batch: readonly WorkloadSubject[]): boolean =>
    batch.filter(({ traffic }) => traffic.type === "loaded").length >= maxSize ||
    batch.length >= 2 * MAX_AT_ONCE;

  const batches: WorkloadSubject[][] = [];
  for (const candidate of candidates) {
    const batch = batches.find((each) => !isFull(each) && !each.some((other) => clash(candidate, other)));
    if (batch) batch.push(candidate);
    else batches.push([candidate]);
  }
  return batches;
}

/** The node that is the worst loss to the most of them, and those to which it is. */
export function nextRound(
  timeline: Timeline,
  candidates: readonly WorkloadSubject[],
): { readonly node: string; readonly affected: WorkloadSubject[] } | undefined {
  const countOn = (candidate: WorkloadSubject, node: string): number =>
    readyPodsOf(timeline, candidate).filter((pod) => pod.node === node).length;
  const nodes = timeline.nodes.map(({ name }) => name).sort();
  const isWorst = (candidate: WorkloadSubject, node: string): boolean =>
    countOn(candidate, node) >= Math.max(1, ...nodes.map((other) => countOn(candidate, other)));
  return nodes
    .map((node) => ({ node, affected: candidates.filter((candidate) => isWorst(candidate, node)) }))
    .filter(({ affected }) => affected.length > 0)
    .sort((a, b) => b.affected.length - a.affected.length)[0];
}
