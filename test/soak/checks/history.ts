// Checks that no watcher sees revisions go backwards, or misses a change. A view is `{ revision, objects }`, by uid.

export const revisionOf = ({ metadata }) => Number(metadata.resourceVersion);

export function violationsInEvent({ revision, objects }, { type, object }) {
  const what = `${type} ${object.metadata.name} at revision ${revisionOf(object)}`;
  if (revisionOf(object) <= revision) return [`${what} came after revision ${revision}`];
  const known = objects.has(object.metadata.uid);
  return known === (type === "ADDED") ? [`${what}, which the watcher ${known ? "has" : "lacks"}`] : [];
}

/** A list may be ahead of the view. But each item that is no newer than the view must be in the view as well. */
export function violationsInList({ revision, objects }, list) {
  if (revisionOf(list) < revision) return [`a list at revision ${revisionOf(list)} came after ${revision}`];
  return list.items.flatMap((item) => {
    const seen = objects.get(item.metadata.uid);
    if (revisionOf(item) > revision || (seen && revisionOf(seen) === revisionOf(item))) return [];
    const had = seen ? `revision ${revisionOf(seen)}` : "nothing";
    return [`${item.metadata.name} is listed at ${revisionOf(item)}; at ${revision} the watcher had ${had}`];
  });
}
