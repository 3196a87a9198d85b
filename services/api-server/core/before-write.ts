// What every kind's writes go through, around the kind's own rules.

import { ApiError } from "#kube/api-error";
import { namespaces, type Resource } from "#kube/resources";
import type { KubeObject, Namespace, ObjectMeta } from "#kube/types";
import { immutable } from "../kinds/validation/fields.ts";
import { invalid } from "../errors/field-errors.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import { validateObjectMeta } from "../kinds/object-meta.ts";
import { hasSubresource, storedFormOf } from "../registry/registry.ts";
import { conflict, forbidden, invalidObject, noSuchPath, notFound } from "../errors/api-errors.ts";
import type { Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import { emptyStatus } from "./views.ts";

/** An agent registers its Node with its status. */
const CREATED_WITH_STATUS = new Set(["nodes"]);

/** As with custom resources, an update of these must say which version it replaces. */
const NEVER_OVERWRITTEN = new Set([
  "customresourcedefinitions.apiextensions.k8s.io",
  "leases.coordination.k8s.io",
  "poddisruptionbudgets.policy",
]);

export function checkNamespaceAccepts(
  request: WriteRequest,
  name: string,
  found: Namespace | undefined,
): void {
  const { resource, namespace } = request;
  if (!found) throw notFound(namespaces, namespace);
  if (!found.metadata.deletionTimestamp) return;
  throw forbidden(
    resource,
    name,
    `unable to create new content in namespace ${namespace} because it is being terminated`,
    {
      reason: "NamespaceTerminating",
      message: `namespace ${namespace} is being terminated`,
      field: "metadata.namespace",
    },
  );
}

export function checkDefinitionAccepts(
  { resource }: WriteRequest,
  name: string,
  found: KubeObject | undefined,
): void {
  if (!found) throw noSuchPath();
  if (!found.metadata.deletionTimestamp) return;
  throw forbidden(resource, name, "create not allowed while custom resource definition is terminating");
}

/** A uid or resourceVersion in a write says which state it was meant for. */
export function checkIntendedFor(resource: Resource, given: ObjectMeta, { metadata }: KubeObject): void {
  if (given.uid && given.uid !== metadata.uid) {
    const why = `Precondition failed: UID in precondition: ${given.uid}, UID in object meta: ${metadata.uid}`;
    throw conflict(resource, metadata.name, why);
  }
  if (given.resourceVersion && given.resourceVersion !== metadata.resourceVersion) {
    const why = "the object has been modified; please apply your changes to the latest version and try again";
    throw conflict(resource, metadata.name, why);
  }
}

/** For users only: to a component, a uid in a patch is a precondition, and a conflict if it fails. */
export function checkIdentityGiven(request: WriteRequest, given: ObjectMeta, { metadata }: KubeObject): void {
  const { resource, subresource, patchType } = request;
  if (patchType && given.uid && given.uid !== metadata.uid) {
    throw invalidObject(resource, metadata.name, [...immutable("metadata.uid", given.uid, metadata.uid)]);
  }
  const needsVersion = resource.custom ?? NEVER_OVERWRITTEN.has(resource.id);
  if (needsVersion && !patchType && subresource !== "scale" && !given.resourceVersion) {
    const error = invalid("metadata.resourceVersion", 0, "must be specified for an update");
    throw invalidObject({ ...resource, kind: resource.plural }, metadata.name, [error]);
  }
}

/**
 * In Kubernetes the storage layer refuses this, with an error that has no status. So it is a 500, it comes after
 * validation, and a dry run passes. A version that is 0 or no number is ignored.
 */
export function checkCreatedWithoutVersion({ dryRun }: WriteRequest, resourceVersion = ""): void {
  if (dryRun || !/^0*[1-9]\d*$/.test(resourceVersion)) return;
  throw new ApiError(500, "", "resourceVersion should not be set on objects to be created");
}

function validate(
  request: WriteRequest,
  object: Editable,
  old: KubeObject | undefined,
  context: WriteContext,
): void {
  const { resource, subresource, warn } = request;
  const { rules, namespaced } = resource;
  const errors = [
    ...validateObjectMeta(object, old, { namespaced, validateName: rules.validateName?.bind(rules) }),
    ...(rules.validate?.(object, old, context) ?? []),
  ];
  if (errors.length > 0) throw invalidObject(storedFormOf(resource), object.metadata.name, errors);
  const addsToSpec = !subresource || subresource === "ephemeralcontainers";
  if (warn && addsToSpec) for (const warning of rules.warnings?.(object, context) ?? []) warn(warning);
}

/** Completes `object` in place, or throws. */
export function admitCreation(request: WriteRequest, object: Editable, context: WriteContext): void {
  const { resource } = request;
  Object.assign(object.metadata, {
    resourceVersion: undefined,
    uid: context.random.uuid(),
    generation: resource.rules.changesGeneration ? 1 : undefined,
    creationTimestamp: context.now.timestamp,
    deletionTimestamp: undefined,
    deletionGracePeriodSeconds: undefined,
    selfLink: undefined,
  });
  if (hasSubresource(resource, "status") && !CREATED_WITH_STATUS.has(resource.id)) {
    object.status = emptyStatus(resource);
  }
  resource.rules.prepare?.(object, undefined, context);
  validate(request, object, undefined, context);
}

/** Completes `object` in place, or throws. */
export function admitUpdate(
  request: WriteRequest,
  object: Editable,
  old: KubeObject,
  context: WriteContext,
): void {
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
  validate(request, object, old, context);
}
