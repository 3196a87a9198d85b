import { ObjectCache } from "#component/object-cache";
import { ApiError } from "#kube/api-error";
import { keyFor } from "#kube/meta";

function merged(target, patch) {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** As much of the API server as an agent needs: versions, conflicts and outages. */
export class MemoryApi {
  reachable = true;
  writes = 0;
  #revision = 1_000_000;
  #caches = new Map();

  cacheOf({ id }) {
    if (!this.#caches.has(id)) this.#caches.set(id, new ObjectCache());
    return this.#caches.get(id);
  }

  /** A write by someone else. */
  put(resource, object) {
    const { name } = object.metadata;
    const metadata = { uid: `uid-${name}`, ...object.metadata, resourceVersion: String(++this.#revision) };
    const stored = JSON.parse(JSON.stringify({ ...object, metadata }));
    this.cacheOf(resource).put(keyFor(metadata), stored);
    return stored;
  }

  /** A merge patch by someone else. */
  change(resource, name, patch) {
    return this.put(resource, merged(this.cacheOf(resource).get(name), patch));
  }

  async get(resource, name) {
    if (!this.reachable) throw new ApiError(503, "ServiceUnavailable", "cannot reach the API server");
    const object = this.cacheOf(resource).get(name);
    if (!object) throw new ApiError(404, "NotFound", "not found");
    return object;
  }

  async create(resource, draft) {
    await this.get(resource, draft.metadata).then(
      () => Promise.reject(new ApiError(409, "AlreadyExists", "already exists")),
      (error) => error.code === 404 || Promise.reject(error),
    );
    return this.put(resource, { kind: resource.kind, ...draft });
  }

  async patch(resource, name, patch) {
    await this.get(resource, name);
    return this.change(resource, name, patch);
  }

  async updateStatus(resource, { metadata, status }) {
    await this.get(resource, metadata);
    const stored = this.cacheOf(resource).get(metadata);
    if (stored.metadata.resourceVersion !== metadata.resourceVersion) {
      throw new ApiError(409, "Conflict", "the object has been modified");
    }
    this.writes += 1;
    return this.put(resource, { ...stored, metadata, status });
  }

  async delete(resource, name) {
    await this.get(resource, name);
    this.cacheOf(resource).remove(keyFor(name));
  }

  direct() {
    return this;
  }
}
