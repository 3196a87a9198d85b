import { groupBy } from "#base/collections";
import { withoutNamespace, type RecordedContainer, type Timeline, type UsageSample } from "#record/record";

/** The containers of one name in all of a workload's pods, oldest first. */
export interface ContainerGroup {
  /** The workload and the container's name, such as `deployment/web app`. */
  readonly name: string;
  readonly containers: readonly RecordedContainer[];
}

const hasSeveralNamespaces = ({ pods }: Timeline): boolean =>
  new Set(pods.map(({ id }) => id.split("/")[0])).size > 1;

/** Returns a function that names objects without their namespace, unless the run's pods are in several. */
export function namerOf(timeline: Timeline): (id: string) => string {
  return hasSeveralNamespaces(timeline) ? (id) => id : withoutNamespace;
}

/** Like `namerOf`, for a place where the kind goes without saying. */
export function shortNamerOf(timeline: Timeline): (namespace: string | undefined, name: string) => string {
  return hasSeveralNamespaces(timeline) ? (namespace, name) => `${namespace}/${name}` : (_, name) => name;
}

export function containerGroups(timeline: Timeline): ContainerGroup[] {
  const nameOf = namerOf(timeline);
  const polled = new Set(
    timeline.decisions.flatMap(({ poll, namespace, name }) => (poll ? `${namespace}/${name}` : [])),
  );
  // A ScaledJob may make thousands of Jobs, which count as one workload.
  const ownerOf = (id: string): string =>
    [id.replace(/\/job\/(.*)-\w{5}$/, "/scaledjob/$1")].find((owner) => polled.has(owner)) ?? id;
  const named = timeline.pods.flatMap(({ id, workload, containers }) =>
    containers.map((container) => ({
      name: `${nameOf(ownerOf(workload ?? id))} ${container.name}`,
      container,
    })),
  );
  return [...groupBy(named, ({ name }) => name)].map(([name, members]) => ({
    name,
    containers: members.map(({ container }) => container),
  }));
}

/** Whether a sample is long enough to show a rate. A container's first sample may cover only a few milliseconds. */
export const isSteady = ({ overMs }: UsageSample): boolean => overMs >= 500;
