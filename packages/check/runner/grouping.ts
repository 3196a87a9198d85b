// Groups the workloads that can be disrupted at once, so that checking many takes little longer than checking one.
import { podsOfWorkload, specOf, type Workload } from "#judge/advice/workloads";
import { servicesCalledBy } from "#judge/dependencies";
import { idOf, stateNow, type RecordedContainer, type RecordedPod, type Timeline } from "#record/record";
import type { WorkloadSubject } from "../model/scenario-run.ts";

/** The most workloads under load at once, where the cost of that load is not known. */
const MAX_AT_ONCE = 8;
/** The requests a second that a small host can send while pods start and stop. */
const MAX_TOTAL_RATE = 300;

export const batchSizeAt = (ratePerSecond: number): number =>
  Math.max(1, Math.min(MAX_AT_ONCE, Math.floor(MAX_TOTAL_RATE / ratePerSecond)));

export const readyPodsOf = (timeline: Timeline, subject: Pick<WorkloadSubject, "id">): RecordedPod[] =>
  podsOfWorkload(timeline, subject).filter((pod) => stateNow(pod) === "ready");

/** The workload's containers whose program is known. Init containers end before they get any usage sample. */
const measuredContainers = (timeline: Timeline, subject: Pick<WorkloadSubject, "id">): RecordedContainer[] =>
  podsOfWorkload(timeline, subject).flatMap(({ containers }) =>
    containers.filter(
      ({ usage, runsOnce }) => usage.length > 0 || (timeline.podStartMs !== undefined && !runsOnce),
    ),
  );

/** Whether the workload runs only stand-ins, none of which has a profile key that matches `without`. */
export function runsOnlyStandIns(
  timeline: Timeline,
  subject: Pick<WorkloadSubject, "id">,
  without = /^$/,
): boolean {
  const containers = measuredContainers(timeline, subject);
  return (
    containers.length > 0 &&
    containers.every(
      ({ program, profile = {} }) =>
        program === "stand-in" && !Object.keys(profile).some((key) => without.test(key)),
    )
  );
}

/** Whether the workload's requests cost nothing, so that no rate could overload it. */
export const hasFreeRequests = (timeline: Timeline, subject: WorkloadSubject): boolean =>
  runsOnlyStandIns(timeline, subject, /PerRequest$|^concurrency$|^burn$|^requestNeeds$/);

/**
 * Whether the workload's pods are known to do nothing but serve what they are sent: stand-ins that call nothing, end
 * only at SIGTERM, and have no finalizer.
 */
export const isPassive = (timeline: Timeline, workload: Workload): boolean =>
  runsOnlyStandIns(
    timeline,
    workload,
    /Needs$|^(crashAfter|hangAfter|onSigterm|shutdownDelay|leak|runTime)$/,
  ) && !specOf(workload).template?.metadata?.finalizers?.length;

/**
 * Splits workloads into batches. Two are kept apart if they share a Service or a budget, or if one may call the other,
 * since its failures would then count as the other's. A real program may call anything in its namespace, and
 * a load command anything at all. A batch has at most `maxSize` loads whose requests cost something.
 */
export function batchesOf(
  timeline: Timeline,
  subjects: readonly WorkloadSubject[],
  maxSize: number,
): WorkloadSubject[][] {
  const servicesOf = ({ workload }: WorkloadSubject): string[] =>
    workload.services.map(({ metadata }) => idOf("Service", metadata));
  const sharedOf = (subject: WorkloadSubject): string[] => [
    ...servicesOf(subject),
    ...subject.workload.budgets.map(({ metadata }) => idOf("PodDisruptionBudget", metadata)),
  ];
  const calleesOf = (caller: WorkloadSubject): WorkloadSubject[] => {
    const mayCallAny = !runsOnlyStandIns(timeline, caller);
    const called = new Set(podsOfWorkload(timeline, caller).flatMap(servicesCalledBy));
    return subjects.filter(
      (other) =>
        (mayCallAny && caller.namespace === other.namespace) ||
        servicesOf(other).some((service) => called.has(service)),
    );
  };
  const callees = new Map(subjects.map((caller) => [caller, calleesOf(caller)]));
  const reach = new Map(
    subjects.map((caller) => {
      const reached = new Set([caller]);
      for (const each of reached) for (const other of callees.get(each) ?? []) reached.add(other);
      return [caller, reached];
    }),
  );
  const conflict = (a: WorkloadSubject, b: WorkloadSubject): boolean =>
    [a, b].some(({ traffic }) => traffic.type === "command") ||
    Boolean(reach.get(a)?.has(b) || reach.get(b)?.has(a)) ||
    sharedOf(a).some((key) => sharedOf(b).includes(key));
  const costly = new Set(
    subjects.filter((each) => each.traffic.type === "loaded" && !hasFreeRequests(timeline, each)),
  );
  const fits = (subject: WorkloadSubject, batch: readonly WorkloadSubject[]): boolean =>
    [subject, ...batch].filter((each) => costly.has(each)).length <= maxSize &&
    !batch.some((other) => conflict(subject, other));

  const batches: WorkloadSubject[][] = [];
  for (const subject of subjects) {
    const batch = batches.find((each) => fits(subject, each));
    if (batch) batch.push(subject);
    else batches.push([subject]);
  }
  return batches;
}

/** The timeline as if no pod had init containers, which call other workloads only while a new pod starts. */
export const withoutInitContainers = (timeline: Timeline): Timeline => ({
  ...timeline,
  pods: timeline.pods.map((pod) => ({
    ...pod,
    containers: pod.containers.filter(({ runsOnce }) => !runsOnce),
  })),
});

/**
 * Chooses the next node to disrupt: the one on which the most workloads have their largest share of ready pods.
 * `affected` lists those workloads.
 */
export function nextRound(
  timeline: Timeline,
  subjects: readonly WorkloadSubject[],
): { readonly node?: string; readonly affected: WorkloadSubject[] } {
  const nodes = timeline.nodes.map(({ name }) => name).sort();
  const busiestNodes = subjects.map((subject) => {
    const pods = readyPodsOf(timeline, subject);
    const counts = nodes.map((node) => pods.filter((pod) => pod.node === node).length);
    return nodes.filter((_, at) => counts[at] === Math.max(1, ...counts));
  });
  const [round = { affected: [] }] = nodes
    .map((node) => ({ node, affected: subjects.filter((_, at) => busiestNodes[at]?.includes(node)) }))
    .sort((a, b) => b.affected.length - a.affected.length);
  return round;
}
