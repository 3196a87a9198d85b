import { keyOf } from "#kube/meta";
import { Collection } from "./collection.ts";
import { entryOf, storedValue } from "./entry.ts";

function rethrow(error) {
  throw error;
}

/** Makes a cache of collections that share one sequence of revisions, as the watch cache's do. */
export function testCache() {
  const collections = new Map();
  const cache = {
    revision: 0,
    collection: (id) => collections.get(id) ?? collections.set(id, new Collection(0, rethrow)).get(id),
    refresh: async () => {},
    put: ({ id }, object, storedAtMs = 1) =>
      cache.collection(id).put(entryOf(keyOf(object), storedValue(object), ++cache.revision), storedAtMs),
    remove: ({ id }, object) => cache.collection(id).remove(keyOf(object), ++cache.revision, 1),
  };
  return cache;
}
