import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import type { Timeline } from "#record/record";

/** Warns of each part of the manifests that the nodes could not honour, since the verdict says nothing of that part. */
export function unhonouredFieldWarnings({ events }: Pick<Timeline, "events">): string[] {
  const ignoring = events.filter(({ reason }) => reason === "NoEffect");
  return [...groupBy(ignoring, ({ message }) => message)].map(([message, same]) => {
    const [first, ...others] = new Set(same.map(({ about }) => about));
    return `${first}${others.length > 0 ? ` and ${plural(others.length, "other pod")}` : ""}: ${message}`;
  });
}
