import type { Clock } from "#base/clock";
import type { Random } from "#base/random";
import { isAlreadyExists, isNotFound, ignoreNotFound } from "#kube/api-error";
import { isTerminating, keyFor, keyOf } from "#kube/meta";
import { customResourceDefinitions, namespaces, pods, type Resource } from "#kube/resources";
import type { Binding, DeleteOptions, KubeObject, Pod } from "#kube/types";
import type { Owners } from "../apply/ownership.ts";
import { structOfKind } from "../codec/struct.ts";
import { generateName } from "../kinds/generate-name.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import { APPLY_PATCH, patcherFor } from "../patch/patchers.ts";
import { asJudged, storedFormOf } from "../registry/registry.ts";
import type { KeysOf } from "../storage/collection.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import type { Decide, Decision, Guard, ObjectWriter, Written } from "../storage/writer.ts";
import {
  admitCreation,
  checkCreatedWithoutVersion,
  checkDefinitionAccepts,
  checkNamespaceAccepts,
} from "./before-write.ts";
import { showing, success } from "./responses.ts";
import { bind, BINDING } from "./binding.ts";
import { changeTo, checkDeleteOptions, deletionWarning, markDeleted } from "./deletion.ts";
import { alreadyExists, badRequest, detailsOf, notFound, notImplemented } from "../errors/api-errors.ts";
import { Evictions } from "./eviction.ts";
import { applyTo, configurationOf, ownersAfterUpdate } from "./field-management.ts";
import { decodeFor, readInput, type Editable } from "./input.ts";
import { replacement, setOwners } from "./update.ts";
import { toJson, type Answer, type Item, type WriteRequest } from "./request.ts";
import { REVIEW_STATUSES } from "./reviews.ts";
import { bodyTypeOf, toStored, viewOf, type View } from "./views.ts";

const MAX_NAME_ATTEMPTS = 8;
/** How many of a collection's objects are being deleted at a time. */
const DELETION_WINDOW = 256;

/** The others answer a removal with a Status. */
const RETURNS_REMOVED_OBJECT = new Set([
  "pods",
  "services",
  "serviceaccounts",
  "persistentvolumes",
  "persistentvolumeclaims",
  "podtemplates",
  "resourcequotas",
  "storageclasses.storage.k8s.io",
  "customresourcedefinitions.apiextensions.k8s.io",
]);

const CREATED_BY_UPDATE = new Set([
  "endpoints",
  "events",
  "limitranges",
  "services",
  "leases.coordination.k8s.io",
  ...["roles", "rolebindings", "clusterroles", "clusterrolebindings"].map(
    (name) => `${name}.rbac.authorization.k8s.io`,
  ),
]);

const BINDING_TYPE = { ...BINDING, struct: structOfKind("v1", "Binding") };
const DELETE_OPTIONS = {
  apiVersion: "v1",
  kind: "DeleteOptions",
  struct: structOfKind("v1", "DeleteOptions"),
};

/** Create, update, patch and delete, for every kind. */
export class Writes {
  constructor(
    private readonly writer: ObjectWriter,
    private readonly cache: WatchCache,
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  /** Also the actions that are posted: reviews, and subresources such as binding. */
  async create(request: WriteRequest): Promise<Answer> {
    const { resource, subresource } = request;
    if (subresource === "binding" || resource.kind === BINDING.kind) return this.bind(request);
    if (subresource === "eviction") return this.evict(request);
    if (subresource) throw notImplemented(`${resource.plural}/${subresource}`);
    return this.createObject(request, "post");
  }

  /** An update that creates its object ignores the resourceVersion in it. */
  private async createObject(request: WriteRequest, by: "post" | "update"): Promise<Answer> {
    const { resource, body } = request;
    const status = REVIEW_STATUSES.get(resource.id);
    const input = readInput(request, bodyTypeOf(resource), body);
    if (status) return { code: 201, revision: 0, json: toJson({ ...input, status }) };

    const { name = "", generateName: prefix } = input.metadata;
    for (let attempt = 1; ; attempt++) {
      const generated = !name && prefix ? generateName(prefix, this.random) : undefined;
      try {
        const unused = attempt === 1 ? [input] : [];
        return showing(request, 201, (await this.insert(request, generated ?? name, unused, by)).entry);
      } catch (error) {
        if (!generated || !isAlreadyExists(error) || attempt === MAX_NAME_ATTEMPTS) throw error;
      }
    }
  }

  async update(request: WriteRequest): Promise<Answer> {
    const { resource, subresource, byUser, body } = request;
    try {
      return await this.replace(request, viewOf(request), () => body);
    } catch (error) {
      if (!isNotFound(error) || !byUser || subresource || !CREATED_BY_UPDATE.has(resource.id)) throw error;
      return this.createObject(request, "update");
    }
  }

  patch(request: WriteRequest): Promise<Answer> {
    if (request.patchType === APPLY_PATCH) return this.apply(request);
    const [view, patcher] = [viewOf(request), patcherFor(request.patchType ?? "", request.resource)];
    if (request.body === undefined) throw badRequest("the patch is empty");
    return this.replace(request, view, (old) => patcher(view.read(old), request.body, view.struct));
  }

  async delete(request: WriteRequest): Promise<Answer> {
    const { resource, name } = request;
    const options = this.deleteOptions(request);
    const { entry, removed } = await this.remove(request, keyFor(request), options);
    const warning = deletionWarning(resource, options);
    if (warning) request.warn?.(warning);
    if (!removed || RETURNS_REMOVED_OBJECT.has(resource.id)) return showing(request, 200, entry);
    return success(200, entry.revision, { ...detailsOf(resource, name), uid: entry.object.metadata.uid });
  }

  async deleteAll(request: WriteRequest, items: readonly Item[]): Promise<void> {
    const options = this.deleteOptions(request);
    for (let start = 0; start < items.length; start += DELETION_WINDOW) {
      const window = items.slice(start, start + DELETION_WINDOW);
      await Promise.all(
        window.map(({ object }) => this.remove(request, keyOf(object), options).catch(ignoreNotFound)),
      );
    }
  }

  private deleteOptions(request: WriteRequest): DeleteOptions {
    const options: DeleteOptions = decodeFor(request, DELETE_OPTIONS, request.body ?? {}).object;
    checkDeleteOptions(options);
    return options;
  }

  private remove(request: WriteRequest, key: string, options: DeleteOptions): Promise<Written> {
    const { resource, fence, name } = request;
    const dryRun = request.dryRun || options.dryRun !== undefined;
    return this.writer.write({ resourceId: storedFormOf(resource).id, key, fence, dryRun }, (current) => {
      if (!current) throw notFound(resource, name);
      return changeTo(markDeleted(resource, current.object, options, this.clock.now()), current);
    });
  }

  private write(request: WriteRequest, name: string, decide: Decide): Promise<Written> {
    const { resource, namespace, fence, dryRun } = request;
    return this.writer.write(
      { resourceId: storedFormOf(resource).id, key: keyFor({ namespace, name }), fence, dryRun },
      decide,
    );
  }

  /** Admission changes its object, so a second try decodes the body anew. */
  private insert(
    request: WriteRequest,
    name: string,
    unused: Editable[],
    by: "post" | "update",
  ): Promise<Written> {
    const { resource, body } = request;
    return this.write(request, name, (current, claim) => {
      const input = unused.pop() ?? readInput(request, bodyTypeOf(resource), body);
      const context = { ...this.context(request, claim), nameIsGenerated: !input.metadata.name };
      input.metadata.name = name;
      const { resourceVersion } = input.metadata;
      const decision = this.creation(request, input, context);
      if (by === "post") checkCreatedWithoutVersion(request, resourceVersion);
      if (current) throw alreadyExists(resource, name, isTerminating(current.object));
      return decision;
    });
  }

  private async apply(request: WriteRequest): Promise<Answer> {
    const { resource, name, subresource } = request;
    const configuration = configurationOf(request);
    const view = viewOf(subresource === "scale" ? { ...request, subresource: "" } : request);
    let code = 200;
    const { entry } = await this.write(request, name, (current, claim) => {
      if (!current && subresource) throw notFound(resource, name);
      const context = this.context(request, claim);
      const old = current && asJudged(resource, current.object);
      const { document, owners } = applyTo(request, configuration, old, context.now.timestamp);
      const input = readInput(request, view, document);
      code = current ? 200 : 201;
      if (!current || !old) return this.creation(request, input, context, owners);
      return replacement({ request, view, input, current, old, context }, owners);
    });
    return showing(request, code, entry);
  }

  /** `applied` is the owners after an apply. */
  private creation(
    request: WriteRequest,
    input: Editable,
    context: WriteContext,
    applied?: Owners,
  ): Decision {
    const object = toStored(input, request);
    const { name, generateName: prefix = "" } = object.metadata;
    const guards = this.guardsOfCreation(request, context.nameIsGenerated ? prefix : name);
    setOwners(object, applied ?? ownersAfterUpdate(request, undefined, object, context.now.timestamp));
    admitCreation(request, object, context);
    return { type: "put", object: request.resource.custom?.toStored(object) ?? object, guards };
  }

  /** Nothing may slip in after the deletion of its namespace or its definition has begun. */
  private guardsOfCreation(request: WriteRequest, name: string): Guard[] {
    const { resource, namespace } = request;
    const guards: Guard[] = [];
    const guarded = <T>({ id }: Resource<T>, key: string): T | undefined => {
      const entry = this.cache.collection(id).get(key);
      if (entry) guards.push({ resourceId: id, key, revision: entry.revision });
      return entry?.object as T | undefined;
    };
    if (namespace) checkNamespaceAccepts(request, name, guarded(namespaces, namespace));
    if (resource.custom && !resource.builtIn)
      checkDefinitionAccepts(request, name, guarded(customResourceDefinitions, resource.id));
    return guards;
  }

  private async replace(
    request: WriteRequest,
    view: View,
    documentFor: (old: KubeObject) => unknown,
  ): Promise<Answer> {
    const { resource, name } = request;
    const { entry } = await this.write(request, name, (current, claim) => {
      if (!current) throw notFound(resource, name);
      const old = asJudged(resource, current.object);
      const input = readInput(request, view, documentFor(old));
      return replacement({ request, view, input, current, old, context: this.context(request, claim) });
    });
    return showing(request, 200, entry);
  }

  private async bind(request: WriteRequest): Promise<Answer> {
    const { namespace, fence, dryRun } = request;
    const binding = readInput(request, BINDING_TYPE, request.body);
    const { name = "" } = binding.metadata;
    const target = { resourceId: pods.id, key: keyFor({ namespace, name }), fence, dryRun };
    const { entry } = await this.writer.write(target, (current) => {
      if (!current) throw notFound(pods, name);
      return {
        type: "put",
        object: bind(current.object as Pod, binding as unknown as Binding, this.clock.now()),
      };
    });
    return success(201, entry.revision);
  }

  private async evict(request: WriteRequest): Promise<Answer> {
    return success(201, await new Evictions(this.writer, this.cache, this.clock).evict(request));
  }

  private context({ subresource }: WriteRequest, claim: WriteContext["claim"]): WriteContext {
    const { cache } = this;
    return {
      now: this.clock.now(),
      random: this.random,
      subresource,
      claim,
      anyHas: ({ id }, keysOf, key) =>
        cache
          .collection(id)
          .indexBy(keysOf as KeysOf)
          .count(key) > 0,
      get: <T extends KubeObject>({ id }: Resource<T>, namespace: string | undefined, name: string) =>
        cache.collection(id).get(keyFor({ namespace, name }))?.object as T | undefined,
      list: <T extends KubeObject>({ id }: Resource<T>, namespace?: string) =>
        cache.collection(id).objectsIn({ namespace }) as T[],
    };
  }
}
