// The steps of a creation or an update between decoding and commit. The steps that every kind shares follow
// `BeforeCreate` and `BeforeUpdate` in staging/src/k8s.io/apiserver/pkg/registry/rest/create.go and update.go.
import type { KubeObject } from "#kube/types";
import type { AdmissionChain } from "../admission/chain.ts";
import type { ExternalRequest, ObjectAttributes } from "../admission/plugin.ts";
import { invalidObject } from "../errors/api-errors.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import { warningsFor } from "../kinds/no-effect.ts";
import { validateObjectMeta } from "../kinds/object-meta.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import { hasSubresource, storedFormOf } from "../registry/registry.ts";
import { ExternalObjectWrite } from "./external-request.ts";
import type { Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import { emptyStatus } from "./views.ts";

/** An object on its way to the store. */
export interface PendingWrite {
  readonly request: WriteRequest;
  /** The new state, with its defaults. The steps change it in place. */
  readonly object: Editable;
  /** The stored state, in the request's version. Undefined for a creation. */
  readonly old: KubeObject | undefined;
  readonly context: WriteContext;
  /** The request gave only a `generateName`. */
  readonly nameIsGenerated?: boolean;
  /** The mutating webhooks have been called for this object already. */
  readonly isMutated?: boolean;
}

/** Ends a creation whose object a webhook has renamed, because the write holds the lock of the old name. */
export class RenamedByWebhook extends Error {
  constructor(readonly object: Editable) {
    super("a mutating webhook has renamed the object");
  }
}

export function admissionAttributesOf(
  { request, object, old, context }: PendingWrite,
  name: string,
  external: ExternalRequest,
): ObjectAttributes {
  const { user, resource, namespace, dryRun = false } = request;
  const { subresource } = context;
  const operation = old ? "UPDATE" : "CREATE";
  return {
    operation,
    user,
    resource,
    subresource,
    namespace,
    name,
    dryRun,
    object,
    oldObject: old,
    context,
    external,
  };
}

function prepareCreation({ request: { resource }, object, context }: PendingWrite): void {
  const { rules } = resource;
  Object.assign(object.metadata, {
    resourceVersion: undefined,
    uid: context.random.uuid(),
    generation: rules.changesGeneration ? 1 : undefined,
    creationTimestamp: context.now.timestamp,
    deletionTimestamp: undefined,
    deletionGracePeriodSeconds: undefined,
    selfLink: undefined,
  });
  if (hasSubresource(resource, "status") && !rules.keepsStatusOnCreate) object.status = emptyStatus(resource);
  rules.prepare?.(object, undefined, context);
}

function prepareUpdate({ request, object, context }: PendingWrite, old: KubeObject): void {
  const { rules } = request.resource;
  const { uid, resourceVersion, generation, creationTimestamp, deletionTimestamp } = old.metadata;
  Object.assign(object.metadata, {
    uid,
    resourceVersion,
    generation,
    creationTimestamp,
    selfLink: undefined,
  });
  if (deletionTimestamp) object.metadata.deletionTimestamp = deletionTimestamp;
  object.metadata.deletionGracePeriodSeconds ??= old.metadata.deletionGracePeriodSeconds;
  rules.prepare?.(object, old, context);
  if (request.subresource !== "status" && rules.changesGeneration?.(object, old)) {
    object.metadata.generation = (generation ?? 0) + 1;
  }
}

function validateObject({ request: { resource }, object, old, context }: PendingWrite): void {
  const { rules, namespaced } = resource;
  const errors = [
    ...validateObjectMeta(object, old, { namespaced, validateName: rules.validateName?.bind(rules) }),
    ...(rules.validate?.(object, old, context) ?? []),
  ];
  if (errors.length > 0) throw invalidObject(storedFormOf(resource), object.metadata.name, errors);
}

function sendWarnings({ request: { resource, subresource, warn }, object, context }: PendingWrite): void {
  const addsToSpec = !subresource || subresource === "ephemeralcontainers";
  if (!warn || !addsToSpec) return;
  for (const warning of warningsFor(resource.rules, object, context)) warn(warning);
}

/**
 * Runs the mutating admission plugins, the kind's preparation and validation, and the validating plugins.
 * Completes the object in place, or throws.
 */
export function mutateAndValidate(write: PendingWrite, admission: AdmissionChain): MaybePromise<void> {
  const { request, object, old, nameIsGenerated = false, isMutated } = write;
  const { name } = object.metadata;
  const attributesFor = (hidesName: boolean): ObjectAttributes =>
    admissionAttributesOf(
      write,
      hidesName ? "" : name,
      new ExternalObjectWrite(request, object, old, hidesName),
    );
  const mutating = attributesFor(nameIsGenerated);
  if (isMutated) mutating.reinvocation = "running";
  const validated = andThen(admission.mutate(mutating), () => {
    if (!old && (object.metadata.name ?? "") !== name) throw new RenamedByWebhook(object);
    if (old) prepareUpdate(write, old);
    else prepareCreation(write);
    validateObject(write);
    return admission.validate(attributesFor(false));
  });
  return andThen(validated, () => sendWarnings(write));
}
