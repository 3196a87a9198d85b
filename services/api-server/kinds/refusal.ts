import type { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import { forbidden } from "../errors/api-errors.ts";
import type { WriteContext } from "./kind-rules.ts";

/** Kubernetes generates a name only after the plugins that change an object, so their refusals give the prefix. */
export const asSent = (object: KubeObject, { nameIsGenerated }: WriteContext): KubeObject =>
  nameIsGenerated ? { ...object, metadata: { ...object.metadata, name: "" } } : object;

/** The 403 of an admission plugin. */
export const refusal = (resource: Resource, { metadata }: KubeObject, why: string): ApiError =>
  forbidden(resource, metadata.name || (metadata.generateName ?? ""), why);
