// API errors in Kubernetes' words, which clients and people match on.
// Upstream: staging/src/k8s.io/apimachinery/pkg/api/errors/errors.go.
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import { groupOf, type Resource } from "#kube/resources";
import type { StatusCause, StatusDetails } from "#kube/types";
import type { FieldError } from "./field-errors.ts";

const MAX_CAUSES = 100;

export function detailsOf({ id, apiVersion }: Resource<unknown>, name: string): StatusDetails {
  return { name, group: groupOf(apiVersion) || undefined, kind: id.split(".")[0] };
}

export const badRequest = (message: string): ApiError => new ApiError(400, "BadRequest", message);

export const noSuchPath = (): ApiError =>
  new ApiError(404, "NotFound", "the server could not find the requested resource", {});

export const methodNotAllowed = (): ApiError =>
  new ApiError(
    405,
    "MethodNotAllowed",
    "the server does not allow this method on the requested resource",
    {},
  );

export const notImplemented = (what: string): ApiError =>
  new ApiError(501, "NotImplemented", `kubedrill does not support ${what}`);

export const internalError = (message: string): ApiError =>
  new ApiError(500, "InternalError", `Internal error occurred: ${message}`, { causes: [{ message }] });

export const expired = (message: string): ApiError => new ApiError(410, "Expired", message);

export const notFound = (resource: Resource<unknown>, name: string): ApiError =>
  new ApiError(404, "NotFound", `${resource.id} "${name}" not found`, detailsOf(resource, name));

export function alreadyExists(resource: Resource<unknown>, name: string, terminating: boolean): ApiError {
  const message = `${terminating ? "object is being deleted: " : ""}${resource.id} "${name}" already exists`;
  return new ApiError(409, "AlreadyExists", message, detailsOf(resource, name));
}

export function conflict(resource: Resource<unknown>, name: string, why: string): ApiError {
  const message = `Operation cannot be fulfilled on ${resource.id} "${name}": ${why}`;
  return new ApiError(409, "Conflict", message, detailsOf(resource, name));
}

export function forbidden(
  resource: Resource<unknown>,
  name: string,
  why: string,
  cause?: StatusCause,
): ApiError {
  const details = { ...detailsOf(resource, name), causes: cause && [cause] };
  return new ApiError(
    403,
    "Forbidden",
    `${resource.id}${name && ` "${name}"`} is forbidden: ${why}`,
    details,
  );
}

/** Joins several problems into one message, as Kubernetes does. */
export function joinProblems(problems: readonly string[]): string {
  const distinct = [...new Set(problems)];
  return distinct.length > 1 ? `[${distinct.join(", ")}]` : distinct.join("");
}

export function invalidObject(
  { apiVersion, kind }: Pick<Resource, "apiVersion" | "kind">,
  name: string,
  errors: readonly FieldError[],
): ApiError {
  const group = groupOf(apiVersion);
  const causes = errors.slice(0, MAX_CAUSES);
  const summary = joinProblems(causes.map(({ field, message }) => `${field}: ${message}`));
  const message = `${kind}${group && `.${group}`} "${name}" is invalid: ${summary}`;
  return new ApiError(422, "Invalid", message, {
    name: name || undefined,
    group: group || undefined,
    kind: kind || undefined,
    causes,
  });
}

/** The 422 for a request's options. `kind` is a name such as `ListOptions`. */
export const invalidOptions = (kind: string, ...errors: FieldError[]): ApiError =>
  invalidObject({ apiVersion: "meta.k8s.io/v1", kind }, "", errors);

/** Turns any failure into an ApiError. Any other error is a bug: it is logged, and fails only its own request. */
export function toApiError(error: unknown, log: Logger): ApiError {
  if (error instanceof ApiError) return error;
  log.error({ err: error }, "a request failed");
  return internalError(messageOf(error));
}
