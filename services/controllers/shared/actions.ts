// The actions that a plan returns: writes to the API, as data.
import type { EventNote } from "#component/event-recorder";
import { sameJson } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { DeleteOptions, Draft, KubeObject, ObjectMeta } from "#kube/types";

interface Target {
  readonly resource: Resource<unknown>;
  readonly object: KubeObject;
}

type Step =
  | { readonly type: "create"; readonly resource: Resource<unknown>; readonly draft: Draft<KubeObject> }
  | (Target & { readonly type: "update"; readonly subresource?: string })
  | (Target & { readonly type: "patch-metadata"; readonly metadata: ObjectMeta })
  | (Target & { readonly type: "delete"; readonly options: DeleteOptions })
  /** A check that fails unless the server still has the object, and is not deleting it. */
  | (Target & { readonly type: "confirm-alive" })
  | { readonly type: "event"; readonly object: KubeObject; readonly note: EventNote }
  | { readonly type: "in-order"; readonly actions: readonly Action[] }
  /** Actions that run concurrently. All are tried, even if one fails. */
  | { readonly type: "together"; readonly actions: readonly Action[] };

export type Action = Step & {
  /** Gives the actions that follow a create or a delete that took effect. */
  readonly onDone?: (object: KubeObject) => readonly Action[];
  /** Gives the actions that follow if the server refuses the write, as it does over quota. The pass still fails. */
  readonly onRefused?: (message: string) => readonly Action[];
};

export const create = <T extends KubeObject>(resource: Resource<T>, draft: NoInfer<Draft<T>>): Action => ({
  type: "create",
  resource,
  draft,
});

/** Updates an object. Like a patch, it applies only to the version of the object that the plan saw. */
export const update = <T extends KubeObject>(
  resource: Resource<T>,
  object: NoInfer<T>,
  subresource?: string,
): Action => ({ type: "update", resource, object, subresource });

export const patchMetadata = (
  resource: Resource<unknown>,
  object: KubeObject,
  metadata: ObjectMeta,
): Action => ({
  type: "patch-metadata",
  resource,
  object,
  metadata,
});

/** Updates an object's status. Gives no action if the status is unchanged. */
export const setStatus = <T extends KubeObject & { readonly status: unknown }>(
  resource: Resource<T>,
  object: NoInfer<T>,
  status: NoInfer<T["status"]>,
): Action[] => (sameJson(object.status, status) ? [] : [update(resource, { ...object, status }, "status")]);

/**
 * Deletes an object by uid, which spares a newer object of the same name. An object that is already gone is no
 * failure.
 */
export const remove = (
  resource: Resource<unknown>,
  object: KubeObject,
  options: DeleteOptions = {},
): Action => ({
  type: "delete",
  resource,
  object,
  options: { ...options, preconditions: { uid: object.metadata.uid, ...options.preconditions } },
});

export const event = (object: KubeObject, note: EventNote): Action => ({ type: "event", object, note });

export const inOrder = (actions: readonly Action[]): Action => ({ type: "in-order", actions });

/** Groups actions to run concurrently. Gives no action for an empty list. */
export const together = (actions: readonly Action[]): Action[] =>
  actions.length > 1 ? [{ type: "together", actions }] : [...actions];
