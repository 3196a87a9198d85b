import { ApiError } from "#kube/api-error";
import { groupOf, type Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { FieldError } from "./field-errors.ts";
import type { WriteContext } from "./kind-rules.ts";

/** Several complaints as one message, the way Kubernetes joins them. */
export function joinComplaints(complaints: readonly string[]): string {
  const distinct = [...new Set(complaints)];
  return distinct.length > 1 ? `[${distinct.join(", ")}]` : distinct.join("");
}

/** Kubernetes generates a name only after the plugins that change an object, so their refusals give the prefix. */
export const asSent = (object: KubeObject, { nameIsGenerated }: WriteContext): KubeObject =>
  nameIsGenerated ? { ...object, metadata: { ...object.metadata, name: "" } } : object;

/** The 403 of an admission plugin. */
export function refusal({ id, apiVersion }: Resource, { metadata }: KubeObject, why: string): ApiError {
  const name = metadata.name || metadata.generateName;
  const details = { name, group: groupOf(apiVersion) || undefined, kind: id.split(".")[0] };
  return new ApiError(403, "Forbidden", `${id} "${name}" is forbidden: ${why}`, details);
}

/** A 422 for what only `prepare` can find out, such as that an address is taken. */
export function rejection(
  { kind }: Resource,
  { metadata: { name } }: KubeObject,
  cause: FieldError,
): ApiError {
  const message = `${kind} "${name}" is invalid: ${cause.field}: ${cause.message}`;
  return new ApiError(422, "Invalid", message, { name, kind, causes: [cause] });
}
