import { ignoreNotFound, isAlreadyExists, isNotFound } from "#kube/api-error";
import type { JsonObject } from "#kube/json";
import { isTerminating, keyFor, keyOf } from "#kube/meta";
import type { DeleteOptions, KubeObject } from "#kube/types";
import { cloneJson } from "../codec/json.ts";
import { structOfKind } from "../codec/struct.ts";
import { alreadyExists, badRequest, detailsOf, notFound, notImplemented } from "../errors/api-errors.ts";
import { generateName } from "../kinds/generate-name.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import { APPLY_PATCH, patcherFor } from "../patch/patchers.ts";
import { objectInVersionOf, storedFormOf } from "../registry/registry.ts";
import type { Entry } from "../storage/entry.ts";
import type { Decision, Written } from "../storage/writer.ts";
import { bindPod } from "./binding.ts";
import { decisionFor, checkDeleteOptions, markDeleted } from "./deletion.ts";
import { evictPod } from "./eviction.ts";
import { ExternalConnection, ExternalDeletion } from "./external-request.ts";
import { applyTo, configurationOf } from "./field-management.ts";
import { decodeFor, readInput, type Editable } from "./input.ts";
import { RenamedByWebhook } from "./mutate-and-validate.ts";
import { checkCreatedWithoutVersion } from "./preconditions.ts";
import { toJson, type ApiResponse, type Item, type Review, type WriteRequest } from "./request.ts";
import { objectResponse, successResponse } from "./responses.ts";
import { decideCreation, decideUpdate } from "./update.ts";
import { bodyTypeOf, viewOf, type View } from "./views.ts";
import { AttemptContext, type WriteDeps } from "./write-context.ts";

const MAX_NAME_ATTEMPTS = 8;
/** How many of a collection's objects are deleted at a time. */
const DELETION_BATCH_SIZE = 256;

const DELETE_OPTIONS = {
  apiVersion: "v1",
  kind: "DeleteOptions",
  struct: structOfKind("v1", "DeleteOptions"),
};

function readDeleteOptions(request: WriteRequest): DeleteOptions {
  const options: DeleteOptions = decodeFor(request, DELETE_OPTIONS, request.body ?? {}).object;
  checkDeleteOptions(options);
  return options;
}

/**
 * Create, update, patch and delete, for every kind. The caller has authenticated and authorized the request; the
 * rest of the chain is here: mutate, validate and commit.
 * Upstream: staging/src/k8s.io/apiserver/pkg/registry/generic/registry/store.go.
 */
export class Writes {
  constructor(
    private readonly deps: WriteDeps,
    /** By the resource's id, which a slash and a subresource may follow. */
    private readonly reviews?: ReadonlyMap<string, Review>,
  ) {}

  /** Serves a POST: a creation, a review, a binding or an eviction. */
  async create(request: WriteRequest): Promise<ApiResponse> {
    const { resource, subresource } = request;
    if (subresource === "binding" || resource.rules.bindsPod)
      return successResponse(201, await bindPod(request, this.deps));
    if (subresource === "eviction") return successResponse(201, await evictPod(request, this.deps));
    const review = this.reviews?.get(subresource ? `${resource.id}/${subresource}` : resource.id);
    if (review) return { code: 201, revision: 0, json: toJson(await review(request)) };
    if (subresource) throw notImplemented(`${resource.plural}/${subresource}`);
    return this.createObject(request, "POST");
  }

  async update(request: WriteRequest): Promise<ApiResponse> {
    const { resource, subresource, byUser, body } = request;
    try {
      return await this.replace(request, viewOf(request), () => body);
    } catch (error) {
      const mayCreate = byUser && !subresource && resource.rules.allowsCreateOnUpdate;
      if (!isNotFound(error) || !mayCreate) throw error;
      return this.createObject(request, "PUT");
    }
  }

  patch(request: WriteRequest): Promise<ApiResponse> {
    if (request.patchType === APPLY_PATCH) return this.apply(request);
    const view = viewOf(request);
    const patcher = patcherFor(request.patchType ?? "", request.resource);
    if (request.body === undefined) throw badRequest("the patch is empty");
    return this.replace(request, view, (old) => patcher(view.read(old), request.body, view.struct));
  }

  async delete(request: WriteRequest): Promise<ApiResponse> {
    const { resource, name } = request;
    const options = readDeleteOptions(request);
    const { entry, removed } = await this.deleteObject(request, keyFor(request), options);
    const warning = resource.rules.deletionWarning?.(options);
    if (warning) request.warn?.(warning);
    if (!removed || resource.rules.returnsDeletedObject) return objectResponse(request, 200, entry);
    return successResponse(200, entry.revision, {
      ...detailsOf(resource, name),
      uid: entry.object.metadata.uid,
    });
  }

  async deleteAll(request: WriteRequest, items: readonly Item[]): Promise<void> {
    const options = readDeleteOptions(request);
    for (let start = 0; start < items.length; start += DELETION_BATCH_SIZE) {
      const batch = items.slice(start, start + DELETION_BATCH_SIZE);
      await Promise.all(
        batch.map(({ object }) => this.deleteObject(request, keyOf(object), options).catch(ignoreNotFound)),
      );
    }
  }

  /** Rejects if admission refuses a connection to a pod. A webhook may change `options` in place. */
  async admitConnection(request: Omit<WriteRequest, "body">, options: JsonObject): Promise<void> {
    const { warn = () => {}, ...target } = request;
    await this.deps.admission.admit({
      ...target,
      operation: "CONNECT",
      dryRun: false,
      object: undefined,
      oldObject: undefined,
      context: new AttemptContext(this.deps, request),
      external: new ExternalConnection(options, warn),
    });
  }

  /** `renamed` is the object as the mutating webhooks left it, if one of them changed its name. */
  private async createObject(
    request: WriteRequest,
    method: "POST" | "PUT",
    renamed?: Editable,
  ): Promise<ApiResponse> {
    const { resource, body } = request;
    const decodeBody = (): Editable => cloneJson(renamed) ?? readInput(request, bodyTypeOf(resource), body);
    const input = decodeBody();

    // Admission changes the object, so each attempt after the first decodes the body again.
    const unused = [input];
    const freshInput = (): Editable => unused.pop() ?? decodeBody();
    const { name = "", generateName: prefix } = input.metadata;
    for (let attempt = 1; ; attempt++) {
      const generated = !name && prefix ? generateName(prefix, this.deps.random) : undefined;
      try {
        const { entry } = await this.insert(
          request,
          generated ?? name,
          freshInput,
          method,
          renamed !== undefined,
        );
        return objectResponse(request, 201, entry);
      } catch (error) {
        if (error instanceof RenamedByWebhook) return this.createObject(request, method, error.object);
        if (!generated || !isAlreadyExists(error) || attempt === MAX_NAME_ATTEMPTS) throw error;
      }
    }
  }

  private insert(
    request: WriteRequest,
    name: string,
    freshInput: () => Editable,
    method: "POST" | "PUT",
    isMutated: boolean,
  ): Promise<Written> {
    return this.write(request, name, (current, context) => {
      const input = freshInput();
      const { name: givenName, resourceVersion } = input.metadata;
      input.metadata.name = name;
      return andThen(
        decideCreation({ request, input, context, isMutated }, this.deps.admission, !givenName),
        (decision) => {
          // A PUT that creates its object ignores the resourceVersion in it.
          if (method === "POST") checkCreatedWithoutVersion(request, resourceVersion);
          if (current) throw alreadyExists(request.resource, name, isTerminating(current.object));
          return decision;
        },
      );
    });
  }

  private async replace(
    request: WriteRequest,
    view: View,
    documentFor: (old: KubeObject) => unknown,
  ): Promise<ApiResponse> {
    const { resource, name } = request;
    const { entry } = await this.write(request, name, (current, context) => {
      if (!current) throw notFound(resource, name);
      return andThen(objectInVersionOf(resource, current.object, request.warn), (old) => {
        const input = readInput(request, view, documentFor(old));
        return decideUpdate({ request, input, context }, { view, current, old }, this.deps.admission);
      });
    });
    return objectResponse(request, 200, entry);
  }

  private async apply(request: WriteRequest): Promise<ApiResponse> {
    const { resource, name, subresource } = request;
    const { admission } = this.deps;
    const configuration = configurationOf(request);
    const view = viewOf(subresource === "scale" ? { ...request, subresource: "" } : request);
    const { entry, created } = await this.write(request, name, (current, context) => {
      if (!current && subresource) throw notFound(resource, name);
      return andThen(current && objectInVersionOf(resource, current.object, request.warn), (old) => {
        const { document, managers } = applyTo(request, configuration, old, context.now.timestamp);
        const submission = {
          request,
          input: readInput(request, view, document),
          context,
          appliedManagers: managers,
        };
        if (!current || !old) return decideCreation(submission, admission);
        return decideUpdate(submission, { view, current, old }, admission);
      });
    });
    return objectResponse(request, created ? 201 : 200, entry);
  }

  private deleteObject(request: WriteRequest, key: string, options: DeleteOptions): Promise<Written> {
    const { user, resource, subresource, fence } = request;
    const dryRun = request.dryRun || options.dryRun !== undefined;
    return this.deps.writer.write(
      { resourceId: storedFormOf(resource).id, key, fence, dryRun },
      (attempt) => {
        const { current } = attempt;
        if (!current) throw notFound(resource, request.name);
        const oldObject = current.object;
        const { namespace = "", name } = oldObject.metadata;
        const context = new AttemptContext(this.deps, request, attempt);
        // An object that cannot be converted is not deleted, since the answer could not be given.
        const admitted = andThen(objectInVersionOf(resource, oldObject, request.warn), (old) =>
          this.deps.admission.admit({
            operation: "DELETE",
            user,
            resource,
            subresource,
            namespace,
            name,
            dryRun,
            object: undefined,
            oldObject: old,
            context,
            external: new ExternalDeletion(request, old, options),
          }),
        );
        return andThen(admitted, () =>
          decisionFor(
            resource.rules,
            markDeleted(resource, oldObject, options, this.deps.clock.now()),
            current,
          ),
        );
      },
    );
  }

  private write(
    request: WriteRequest,
    name: string,
    decide: (current: Entry | undefined, context: WriteContext) => MaybePromise<Decision>,
  ): Promise<Written> {
    const { resource, namespace, fence, dryRun } = request;
    const target = { resourceId: storedFormOf(resource).id, key: keyFor({ namespace, name }), fence, dryRun };
    return this.deps.writer.write(target, (attempt) =>
      decide(attempt.current, new AttemptContext(this.deps, request, attempt)),
    );
  }
}
