// Field ownership, as each kind of request changes it.
import { ApiError } from "#kube/api-error";
import { isJsonObject, type JsonObject } from "#kube/json";
import type { KubeObject, Scale } from "#kube/types";
import { applied, type Document } from "../apply/apply.ts";
import { onlyFields, type FieldSet } from "../apply/field-set.ts";
import { afterUpdate, ownersGiven, type Manager, type Owners } from "../apply/ownership.ts";
import { shapeOf } from "../apply/shape.ts";
import { differenceOf, faultsOf } from "../apply/values.ts";
import { decode } from "../codec/decode.ts";
import { perStruct } from "../codec/struct.ts";
import { badRequest, conflict, invalidOptions } from "../errors/api-errors.ts";
import { required } from "../errors/field-errors.ts";
import { hasSubresource } from "../registry/registry.ts";
import type { BodyType, Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import { bodyTypeOf, fromStored, setReplicas, viewOf } from "./views.ts";

/** Owns what an untracked object holds when it is first applied to. */
const EARLIER_WRITERS = "before-first-apply";
const MAX_LISTED_FAULTS = 20;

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

/** In the request's version, and without its owners. */
function documentOf({ resource }: WriteRequest, object: KubeObject | undefined): Document {
  if (!object) return blankOf(bodyTypeOf(resource).struct);
  const shown = fromStored(resource, object) as KubeObject;
  return { ...shown, metadata: { ...shown.metadata, managedFields: undefined } };
}

/**
 * The owners after any write but an apply. `next` has its defaults, and has not been through admission.
 * What a component creates is not tracked until someone applies to it, so a controller's pods cost nothing here.
 */
export function ownersAfterUpdate(
  request: WriteRequest,
  old: KubeObject | undefined,
  next: Editable,
  time: string,
): Owners {
  const { resource, subresource, byUser } = request;
  const owners = ownersGiven(
    byUser && !subresource ? next.metadata.managedFields : undefined,
    old?.metadata.managedFields,
  );
  if (owners.length === 0 && (old || !byUser)) return owners;

  const shape = shapeOf(bodyTypeOf(resource).struct);
  const { changed, removed } = differenceOf(shape, documentOf(request, old), documentOf(request, next));
  const writable = writableBy(request);
  return afterUpdate(owners, managerOf(request, "Update", time), {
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
  const faults: string[] = [];
  for (const fault of faultsOf(shapeOf(struct), body)) if (faults.push(fault) === MAX_LISTED_FAULTS) break;
  if (faults.length === 0) return body;
  const subject = `${namespace}/${name}; ${apiVersion.includes("/") ? "" : "/"}${apiVersion}, Kind=${kind}`;
  const why = faults.length > 1 ? ["errors:", ...faults].join("\n  ") : faults.join("");
  // Kubernetes gives this mistake of the client's a 500 too.
  throw new ApiError(500, "", `failed to create typed patch object (${subject}): ${why}`);
}

/** Checked, and about the whole object: applying a Scale is applying the replicas. */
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
): ReturnType<typeof applied> {
  const { resource, name, force = false } = request;
  const uid = configuration.metadata?.uid;
  if (uid && !old) {
    throw conflict(
      resource,
      name,
      `uid mismatch: the provided object specified uid ${uid}, and no existing object was found`,
    );
  }
  const asFirstWriter = { ...request, subresource: "", fieldManager: EARLIER_WRITERS, byUser: true };
  return applied({
    shape: shapeOf(bodyTypeOf(resource).struct),
    live: documentOf(request, old),
    owners: old
      ? (old.metadata.managedFields ?? ownersAfterUpdate(asFirstWriter, undefined, old as Editable, time))
      : [],
    configuration,
    manager: managerOf(request, "Apply", time),
    force,
    writable: writableBy(request),
  });
}
