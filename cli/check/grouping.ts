// Which Deployments can be disrupted at once, so that many take little longer than one.
import { inForce, type ContainerLane, type PodLane, type Timeline } from "../drill/record.ts";
import type { Candidate } from "./trial.ts";

/** Each has a load generator of its own, and the host must keep up with them all. */
export const MOST_AT_ONCE = 6;

export const podsOf = ({ pods }: Timeline, { id }: Pick<Candidate, "id">): PodLane[] =>
  pods.filter(({ workload }) => workload === id);

export const readyPodsOf = (timeline: Timeline, candidate: Candidate, atMs = Infinity): PodLane[] =>
  podsOf(timeline, candidate).filter(({ states }) => inForce(states, atMs)?.state === "ready");

/** Without init containers, which end before they are measured. */
export const measuredContainers = (timeline: Timeline, candidate: Candidate): ContainerLane[] =>
  podsOf(timeline, candidate).flatMap(({ containers }) => containers.filter(({ usage }) => usage.length > 0));

function onlyStandIns(timeline: Timeline, candidate: Candidate, settings: RegExp): boolean {
  const containers = measuredContainers(timeline, candidate);
  return (
    containers.length > 0 &&
    containers.every(
      ({ program, profile = {} }) =>
        program === "stand-in" && !Object.keys(profile).some((key) => settings.test(key)),
    )
  );
}

/** Whether a request costs it nothing, so that no rate could strain it. */
export const isCostless = (timeline: Timeline, candidate: Candidate): boolean =>
  onlyStandIns(timeline, candidate, /PerRequest$|^concurrency$|^burn$|^requestNeeds$/);

export const chunksOf = <T>(items: readonly T[], size: number): T[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));

/**
 * One that may call others goes alone, or their failures would count as its own. So does one
 * that shares a Service or a budget.
 */
export function batchesOf(timeline: Timeline, candidates: readonly Candidate[]): Candidate[][] {
  const sharedOf = ({ deployment, route, budget }: Candidate): string[] =>
    [route?.split(":")[0], budget?.metadata.name].flatMap((name) =>
      name ? [`${deployment.metadata.namespace}/${name}`] : [],
    );
  const isApart = (candidate: Candidate): boolean =>
    onlyStandIns(timeline, candidate, /Needs$/) &&
    !candidates.some(
      (other) => other !== candidate && sharedOf(other).some((key) => sharedOf(candidate).includes(key)),
    );
  const together = candidates.filter(isApart);
  const size = Math.ceil(together.length / Math.ceil(together.length / MOST_AT_ONCE)) || 1;
  return [
    ...chunksOf(together, size),
    ...candidates.filter((each) => !together.includes(each)).map((each) => [each]),
  ];
}

/** The node that is the worst loss to the most of them, and those to which it is. */
export function nextRound(
  timeline: Timeline,
  candidates: readonly Candidate[],
): { readonly node: string; readonly struck: Candidate[] } | undefined {
  const countOn = (candidate: Candidate, node: string): number =>
    readyPodsOf(timeline, candidate).filter((pod) => pod.node === node).length;
  const nodes = timeline.nodes.map(({ name }) => name).sort();
  const isWorst = (candidate: Candidate, node: string): boolean =>
    countOn(candidate, node) >= Math.max(1, ...nodes.map((other) => countOn(candidate, other)));
  return nodes
    .map((node) => ({ node, struck: candidates.filter((candidate) => isWorst(candidate, node)) }))
    .filter(({ struck }) => struck.length > 0)
    .sort((a, b) => b.struck.length - a.struck.length)[0];
}
