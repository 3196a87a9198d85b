// Checks of the uid and resourceVersion that a write gives.
import { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject, ObjectMeta } from "#kube/types";
import { conflict, invalidObject } from "../errors/api-errors.ts";
import { invalid } from "../errors/field-errors.ts";
import { immutable } from "../kinds/validation/fields.ts";
import type { WriteRequest } from "./request.ts";

/** Throws a 409 if a write gives a uid or resourceVersion that is not the stored object's. */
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

/**
 * Validates the uid and resourceVersion of a user's write. A component's is not validated, because it puts a uid in a
 * patch as a precondition, and expects a conflict if that fails.
 */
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
 * Refuses a creation that gives a resourceVersion, unless that is 0 or no number. In Kubernetes the storage layer
 * does this, with an error that has no status. So it is a 500, it comes after validation, and a dry run passes.
 */
export function checkCreatedWithoutVersion({ dryRun }: WriteRequest, resourceVersion = ""): void {
  if (dryRun || !/^0*[1-9]\d*$/.test(resourceVersion)) return;
  throw new ApiError(500, "", "resourceVersion should not be set on objects to be created");
}
