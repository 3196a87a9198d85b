import { groupBy } from "#base/collections";
import { withoutNamespace, type RecordedContainer, type Timeline, type UsageSample } from "#record/record";

/** One container of a workload, across its pods, oldest first. */
export interface ContainerGroup {
  /** Such as `deployment/web app`. */
  readonly name: string;
  readonly containers: readonly RecordedContainer[];
}

/** Names objects without their namespace, unless the run's pods are in several. */
export function namerOf({ pods }: Timeline): (id: string) => string {
  return new Set(pods.map(({ id }) => id.split("/")[0])).size > 1 ? (id) => id : withoutNamespace;
}

export function containerGroups(timeline: Timeline): ContainerGroup[] {
  const nameOf = namerOf(timeline);
  const named = timeline.pods.flatMap(({ id, workload, containers }) =>
    containers.map((container) => ({ name: `${nameOf(workload ?? id)} ${container.name}`, container })),
  );
  return [...groupBy(named, ({ name }) => name)].map(([name, members]) => ({
    name,
    containers: members.map(({ container }) => container),
  }));
}

/** A container's first reading can cover a few milliseconds, which says little of its rate. */
export const isSteady = ({ overMs }: UsageSample): boolean => overMs >= 500;
