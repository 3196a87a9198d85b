// Upstream: staging/src/k8s.io/apiserver/pkg/admission/interfaces.go.
import type { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject, Mutable, StatusCause } from "#kube/types";
import type { UserInfo } from "../auth/user.ts";
import { forbidden } from "../errors/api-errors.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import type { MaybePromise } from "../maybe-promise.ts";
import type { ApiResource } from "../registry/registry.ts";
import type { CommitCheck } from "../storage/writer.ts";

/** A request's objects in one version of their resource. One that the operation lacks is null. */
export interface VersionedObjects {
  readonly object: unknown;
  readonly oldObject: unknown;
  /** Puts a changed copy of `object` in its place, and throws if that does not decode. A deletion has none. */
  readonly replaceObject?: (document: unknown) => MaybePromise<void>;
}

/** A request as its client, webhooks and admission policies see it. */
export interface ExternalRequest {
  /** Adds a warning to the response. */
  warn(text: string): void;
  /** Its CreateOptions, UpdateOptions or DeleteOptions. */
  options(): object | null;
  /** Converts its objects, which may take a call to a conversion webhook. The `scale` subresource shows a Scale. */
  objectsIn(version: ApiResource): Promise<VersionedObjects>;
}

interface CommonAttributes {
  readonly user: UserInfo;
  readonly resource: ApiResource;
  /** Empty for a write to the object itself. */
  readonly subresource: string;
  /** Empty for a cluster-scoped object. */
  readonly namespace: string;
  /** Empty during mutation if the name is generated, since Kubernetes generates it afterwards. */
  readonly name: string;
  readonly dryRun: boolean;
  readonly context: WriteContext;
  readonly external: ExternalRequest;
  /** A plugin sets `wanted` to have all the mutating plugins run once more. It is `running` while they do. */
  reinvocation?: "wanted" | "running";
}

/** A creation or an update. A patch or an apply counts as whichever of the two it amounts to. */
export interface ObjectAttributes<T = KubeObject> extends CommonAttributes {
  readonly operation: "CREATE" | "UPDATE";
  /** The whole object with its defaults; for the `binding` and `eviction` subresources, the request's body. */
  readonly object: Mutable<T>;
  readonly oldObject: T | undefined;
}

export interface DeleteAttributes extends CommonAttributes {
  readonly operation: "DELETE";
  readonly object: undefined;
  readonly oldObject: KubeObject;
}

/** An `exec`, `attach`, `portforward` or `proxy`. */
export interface ConnectAttributes extends CommonAttributes {
  readonly operation: "CONNECT";
  readonly object: undefined;
  readonly oldObject: undefined;
}

export type AdmissionAttributes = ObjectAttributes | DeleteAttributes | ConnectAttributes;

/**
 * An admission plugin. It refuses a write by throwing an ApiError. `mutate` and `validate` may return a promise, and
 * other writes go on meanwhile. They are called again if the stored object changes before the write commits,
 * and `mutate` also after a webhook has changed the object.
 * `A` is the kind of request that `handles` lets through.
 */
export interface AdmissionPlugin<A extends AdmissionAttributes = AdmissionAttributes> {
  readonly name: string;
  /** Whether `mutate` and `validate` are called for this request. */
  handles(attributes: AdmissionAttributes): boolean;
  /** Changes the object in place, before the kind's own validation. Upstream: `Admit`. */
  mutate?(attributes: A): MaybePromise<void>;
  /** Checks an object that has passed the kind's own validation, and must not change it. */
  validate?(attributes: A): MaybePromise<void>;
  /** A last check of every object that is about to be stored, for a rule that spans simultaneous writes. */
  readonly checkAtCommit?: CommitCheck;
}

/** Whether the request writes an object of this resource itself, not a subresource, with one of the operations. */
export const isWriteOf = (
  { resource, subresource, operation }: AdmissionAttributes,
  { id }: Resource<unknown>,
  ...operations: AdmissionAttributes["operation"][]
): boolean => resource.id === id && subresource === "" && operations.includes(operation);

/** The 403 of an admission plugin. Upstream: `NewForbidden` in staging/src/k8s.io/apiserver/pkg/admission/errors.go. */
export const refusal = (
  { resource, name, object }: AdmissionAttributes,
  why: string,
  cause?: StatusCause,
): ApiError => forbidden(resource, name || (object?.metadata.generateName ?? ""), why, cause);
