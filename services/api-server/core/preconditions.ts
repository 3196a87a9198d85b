// Checks of the uid and resourceVersion that a write gives.
import { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject, ObjectMeta } from "#kube/types";
import { conflict, invalidObject } from "../errors/api-errors.ts";
import { invalid } from "../errors/field-errors.ts";
import { immutable } from "../kinds/validation/fields.ts";
import type { WriteRequest } from "./request.ts";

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
  if (
    resource.rules.requiresResourceVersion &&
    !patchType &&
    subresource !== "scale" &&
    !given.resourceVersion
  ) {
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
