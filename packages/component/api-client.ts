import { ApiError } from "#kube/api-error";
import type { ObjectName } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { DeleteOptions, Draft, KubeObject, Status } from "#kube/types";
import { Verb, type FenceInit, type Reply, type RequestInit } from "#proto/api";
import { asBuffer } from "#transport/rpc";
import type { RequestSender } from "./api-stream.ts";

const PATCH_TYPES = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
} as const;

export interface PatchOptions {
  /** The kind of patch. By default, a JSON merge patch. */
  readonly type?: keyof typeof PATCH_TYPES;
  readonly subresource?: string;
}

export interface ListOptions {
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** The API server does not ask the store, so the answer may be stale. */
  readonly cached?: boolean;
}

/** The informers of this process, as far as a write waits for them. */
export interface LocalCaches {
  /** Resolves once the resource's caches hold every change up to that revision. */
  reach(resourceId: string, revision: number): Promise<void>;
  /** Returns an object from the caches, if they have it at exactly that revision. */
  find(resourceId: string, key: string, revision: number): KubeObject | undefined;
  /** Resolves once the resource's caches hold every write committed before the call. */
  refresh(resourceId: string): Promise<void>;
}

const PARSED = Symbol("parsed");
type JsonBytes = Uint8Array & { [PARSED]?: unknown };

export const parseJsonBytes = <T>(bytes: JsonBytes): T =>
  (bytes[PARSED] ?? JSON.parse(asBuffer(bytes).toString())) as T;

/** Has every reader of these bytes get one object, which none may change. Only the simulator reads bytes twice. */
export function shareParsed(bytes: JsonBytes): Uint8Array {
  bytes[PARSED] = parseJsonBytes(bytes);
  return bytes;
}

/**
 * A component's client of the Kubernetes API. Failures are ApiErrors.
 *
 * With `caches`, a write settles only once this process's informers show its outcome, even if its
 * reply was lost. So a reconciler's next pass sees its own writes, and creates nothing twice.
 */
export class ApiClient {
  constructor(
    private readonly sender: RequestSender,
    private readonly options: { readonly caches?: LocalCaches; readonly fence?: FenceInit } = {},
  ) {}

  /** Returns a client whose writes are committed only during this term of leadership. */
  fenced(fence: FenceInit): ApiClient {
    return new ApiClient(this.sender, { ...this.options, fence });
  }

  /** Returns a client whose writes do not wait for the informers. */
  direct(): ApiClient {
    return new ApiClient(this.sender, { fence: this.options.fence });
  }

  /** Gets an object. With `cached`, the API server does not ask the store, so the answer may be stale. */
  get<T>(resource: Resource<T>, { namespace, name }: ObjectName, { cached = false } = {}): Promise<T> {
    return this.request({ verb: Verb.GET, resource: resource.id, namespace, name, cached });
  }

  /** Gets a path of the custom or external metrics API, whose paths name no resource. */
  getPath<T>(path: string): Promise<T> {
    return this.request({ verb: Verb.GET, path });
  }

  /** The objects may be shared with other callers, so they must not be changed. */
  list<T>(resource: Resource<T>, options: ListOptions = {}): Promise<T[]> {
    return this.items({ ...options, resource: resource.id });
  }

  /** Lists objects without their content, which may be a megabyte each. */
  listMetadata(resource: Resource<unknown>, options: ListOptions = {}): Promise<KubeObject[]> {
    return this.items({ ...options, resource: resource.id, metadataOnly: true });
  }

  create<T extends KubeObject>(resource: Resource<T>, draft: NoInfer<Draft<T>>): Promise<T> {
    const { id, apiVersion, kind } = resource;
    return this.write(
      { verb: Verb.CREATE, resource: id, namespace: draft.metadata.namespace },
      { apiVersion, kind, ...draft },
    );
  }

  /** Creates an object, and spares both ends the work of returning it. */
  async createWithoutResult<T extends KubeObject>(
    resource: Resource<T>,
    draft: NoInfer<Draft<T>>,
  ): Promise<void> {
    const { id, apiVersion, kind } = resource;
    await this.write(
      { verb: Verb.CREATE, resource: id, namespace: draft.metadata.namespace, withoutResult: true },
      { apiVersion, kind, ...draft },
    );
  }

  /** Replaces an object. Fails with Conflict unless its resourceVersion is still the stored one. */
  update<T extends KubeObject>(resource: Resource<T>, object: NoInfer<T>): Promise<T> {
    return this.updateSubresource(resource, object.metadata, "", object);
  }

  updateStatus<T extends KubeObject>(resource: Resource<T>, object: NoInfer<T>): Promise<T> {
    return this.updateSubresource(resource, object.metadata, "status", object);
  }

  /** Updates a status, and returns only the resourceVersion that results. */
  async updateStatusWithoutResult<T extends KubeObject>(
    resource: Resource<T>,
    object: NoInfer<T>,
  ): Promise<string> {
    const { namespace, name } = object.metadata;
    const request = {
      verb: Verb.UPDATE,
      resource: resource.id,
      namespace,
      name,
      subresource: "status",
      withoutResult: true,
    };
    return String(await this.write<number>(request, object));
  }

  /** Patches an object. A `metadata.uid` or `metadata.resourceVersion` in the patch is a precondition. */
  patch<T>(
    resource: Resource<T>,
    { namespace, name }: ObjectName,
    patch: unknown,
    options: PatchOptions = {},
  ): Promise<T> {
    const { type = "merge", subresource } = options;
    const patchType = PATCH_TYPES[type];
    return this.write(
      { verb: Verb.PATCH, resource: resource.id, namespace, name, subresource, patchType },
      patch,
    );
  }

  async delete(
    resource: Resource<unknown>,
    { namespace, name }: ObjectName,
    options: DeleteOptions = {},
  ): Promise<void> {
    await this.write({ verb: Verb.DELETE, resource: resource.id, namespace, name }, options);
  }

  getSubresource<S>(
    resource: Resource<unknown>,
    { namespace, name }: ObjectName,
    subresource: string,
  ): Promise<S> {
    return this.request({ verb: Verb.GET, resource: resource.id, namespace, name, subresource });
  }

  /** Replaces a subresource: `status`, `scale` or `finalize`. */
  updateSubresource<S>(
    resource: Resource<unknown>,
    { namespace, name }: ObjectName,
    subresource: string,
    body: S,
  ): Promise<S> {
    return this.write({ verb: Verb.UPDATE, resource: resource.id, namespace, name, subresource }, body);
  }

  /** Creates a subresource: `binding`, `eviction` or `token`. */
  createSubresource<S = unknown>(
    resource: Resource<unknown>,
    { namespace, name }: ObjectName,
    subresource: string,
    body: unknown,
  ): Promise<S> {
    return this.write({ verb: Verb.CREATE, resource: resource.id, namespace, name, subresource }, body);
  }

  private async exchange(request: RequestInit): Promise<Reply> {
    const reply = await this.sender.send(request);
    if (reply.code >= 400) throw ApiError.fromStatus(parseJsonBytes<Status>(reply.body));
    return reply;
  }

  private async items<T>(request: RequestInit): Promise<T[]> {
    const { items } = await this.exchange({ ...request, verb: Verb.LIST });
    return items.map((item) => parseJsonBytes<T>(item));
  }

  private async request<T>(request: RequestInit): Promise<T> {
    return parseJsonBytes((await this.exchange(request)).body);
  }

  /** Returns the object that results or, for a request without a result, its revision. */
  private async write<T>(request: RequestInit & { resource: string }, content: unknown): Promise<T> {
    const { caches, fence } = this.options;
    const { verb, resource, namespace, name, subresource, patchType, withoutResult } = request;
    const body = Buffer.from(JSON.stringify(content));
    try {
      // The request is not spread, because V8 is many times slower with an object that starts so and then grows.
      const reply = await this.exchange({
        verb,
        resource,
        namespace,
        name,
        subresource,
        patchType,
        withoutResult,
        fence,
        body,
      });
      if (caches) await caches.reach(resource, reply.revision);
      if (withoutResult) return reply.revision as T;
      // An informer has parsed the same object already, and its copy takes no more memory.
      const cached = reply.key ? caches?.find(resource, reply.key, reply.revision) : undefined;
      return (cached as T | undefined) ?? parseJsonBytes<T>(reply.body);
    } catch (error) {
      if (error instanceof ApiError && error.code >= 500) await caches?.refresh(resource);
      throw error;
    }
  }
}
