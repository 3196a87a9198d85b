// Works out `metadata.managedFields` for each kind of request.
import { ApiError } from "#kube/api-error";
import { isJsonObject, type JsonObject } from "#kube/json";
import type { KubeObject, Scale } from "#kube/types";
import { applyConfiguration, type Document } from "../apply/apply.ts";
import { onlyFields, type FieldSet } from "../apply/field-set.ts";
import { afterUpdate, managedFieldsGiven, type Manager, type ManagedFields } from "../apply/ownership.ts";
import { shapeOf } from "../apply/shape.ts";
import { differenceOf, typeErrorsOf } from "../apply/values.ts";
import { decode } from "../codec/decode.ts";
import { perStruct } from "../codec/struct.ts";
import { badRequest, conflict, invalidOptions } from "../errors/api-errors.ts";
import { required } from "../errors/field-errors.ts";
import { hasSubresource, inServedForm } from "../registry/registry.ts";
import type { BodyType, Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import { bodyTypeOf, setReplicas, viewOf } from "./views.ts";

/** The manager that gets the fields of an untracked object when it is first applied to. */
const BEFORE_FIRST_APPLY_MANAGER = "before-first-apply";
const MAX_LISTED_ERRORS = 20;

const blankOf = perStruct((struct) => decode(struct, {}).object);

function managerOf(request: WriteRequest, operation: "Apply" | "Update", time: string): Manager {
  const { fieldManager: manager, resource, subresource } = request;
  return { manager, operation, apiVersion: resource.apiVersion, time, subresource: subresource || undefined };
}

const writableBy =
  ({ resource, subresource }: WriteRequest) =>
  (fields: FieldSet | undefined): FieldSet | undefined =>
    onlyFields(fields, (name) =>
      subresource === "status"
        ? name === "status" || (name === "metadata" && !resource.custom)
        : name !== "status" || !hasSubresource(resource, "status"),
    );

/** Returns an object in the request's version, without its `managedFields`. */
function documentOf({ resource }: WriteRequest, object: KubeObject | undefined): Document {
  if (!object) return blankOf(bodyTypeOf(resource).struct);
  const shown = inServedForm(resource, object) as KubeObject;
  return { ...shown, metadata: { ...shown.metadata, managedFields: undefined } };
}

/**
 * Returns the field managers after any write but an apply. `next` has its defaults, and has not been through
 * admission. An object that a component creates is not tracked until someone applies to it, so a controller's pods
 * cost nothing here.
 */
export function managedFieldsAfterUpdate(
  request: WriteRequest,
  old: KubeObject | undefined,
  next: Editable,
  time: string,
): ManagedFields {
  const { resource, subresource, byUser } = request;
  const managers = managedFieldsGiven(
    byUser && !subresource ? next.metadata.managedFields : undefined,
    old?.metadata.managedFields,
  );
  if (managers.length === 0 && (old || !byUser)) return managers;

  const shape = shapeOf(bodyTypeOf(resource).struct);
  const { changed, removed } = differenceOf(shape, documentOf(request, old), documentOf(request, next));
  const writable = writableBy(request);
  return afterUpdate(managers, managerOf(request, "Update", time), {
    changed: writable(changed),
    removed: writable(removed),
  });
}

function checkConfiguration(request: WriteRequest, { apiVersion, kind, struct }: BodyType): JsonObject {
  const { body, namespace, name, fieldManager } = request;
  if (!fieldManager)
    throw invalidOptions("PatchOptions", required("fieldManager", "is required for apply patch"));
  if (!isJsonObject(body) || body.apiVersion !== apiVersion || body.kind !== kind) {
    throw badRequest(
      `invalid object type: an apply patch here must have apiVersion ${apiVersion} and kind ${kind}`,
    );
  }
  if (isJsonObject(body.metadata) && body.metadata.managedFields)
    throw badRequest("metadata.managedFields must be nil");
  const typeErrors: string[] = [];
  for (const typeError of typeErrorsOf(shapeOf(struct), body)) {
    typeErrors.push(typeError);
    if (typeErrors.length === MAX_LISTED_ERRORS) break;
  }
  if (typeErrors.length === 0) return body;
  const subject = `${namespace}/${name}; ${apiVersion.includes("/") ? "" : "/"}${apiVersion}, Kind=${kind}`;
  const why = typeErrors.length > 1 ? ["errors:", ...typeErrors].join("\n  ") : typeErrors.join("");
  // Kubernetes gives this mistake of the client's a 500 too.
  throw new ApiError(500, "", `failed to create typed patch object (${subject}): ${why}`);
}

/**
 * Checks an apply patch, and returns it as a configuration of the whole object. Applying a Scale applies the
 * replicas.
 */
export function configurationOf(request: WriteRequest): Document {
  const body = checkConfiguration(request, viewOf(request));
  if (request.subresource !== "scale") return body;
  const { metadata: { name, uid, resourceVersion } = {}, spec } = body as Scale;
  const configuration = { metadata: { name, uid, resourceVersion }, spec: {} };
  if (spec?.replicas !== undefined) setReplicas(request.resource, configuration as Editable, spec.replicas);
  return configuration;
}

export function applyTo(
  request: WriteRequest,
  configuration: Document,
  old: KubeObject | undefined,
  time: string,
): ReturnType<typeof applyConfiguration> {
  const { resource, name, force = false } = request;
  const uid = configuration.metadata?.uid;
  if (uid && !old) {
    throw conflict(
      resource,
      name,
      `uid mismatch: the provided object specified uid ${uid}, and no existing object was found`,
    );
  }
  const asFirstWriter = {
    ...request,
    subresource: "",
    fieldManager: BEFORE_FIRST_APPLY_MANAGER,
    byUser: true,
  };
  return applyConfiguration({
    shape: shapeOf(bodyTypeOf(resource).struct),
    live: documentOf(request, old),
    managers: old
      ? (old.metadata.managedFields ??
        managedFieldsAfterUpdate(asFirstWriter, undefined, old as Editable, time))
      : [],
    configuration,
    manager: managerOf(request, "Apply", time),
    force,
    writable: writableBy(request),
  });
}
