import type { ApiClient } from "#component/api-client";
import type { EventRecorder } from "#component/event-recorder";
import { ApiError, isNotFound } from "#kube/api-error";
import { isTerminating } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { Action } from "./actions.ts";

/** How many actions of one `together` are in flight at once. */
const MAX_IN_FLIGHT = 256;
/** Lost races and overload: these say nothing about the request, and the next pass settles them. */
const PASSING_CODES = [404, 409, 429];

export interface Outlets {
  readonly api: Pick<ApiClient, "get" | "create" | "updateSubresource" | "patch" | "delete">;
  readonly events: Pick<EventRecorder, "record">;
  /** Hears of each step that took effect on an object. */
  readonly onEffect?: (action: Action, object: KubeObject) => void;
}

const isRefusal = (error: unknown): error is ApiError =>
  error instanceof ApiError && error.code < 500 && !PASSING_CODES.includes(error.code);

const isNamespaceTerminating = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.details?.causes ?? []).some(({ reason }) => reason === "NamespaceTerminating");

/** The one place where controllers write. */
export async function perform(action: Action, outlets: Outlets): Promise<void> {
  let affected: KubeObject | undefined;
  try {
    affected = await performStep(action, outlets);
  } catch (error) {
    if (action.type === "create" && isNamespaceTerminating(error)) return;
    if (action.type === "delete" && isNotFound(error)) return;
    if (action.onRefused && isRefusal(error)) await performInOrder(action.onRefused(error.message), outlets);
    throw error;
  }
  if (affected) outlets.onEffect?.(action, affected);
  if (action.onDone && affected) await performInOrder(action.onDone(affected), outlets);
}

async function performStep(step: Action, outlets: Outlets): Promise<KubeObject | undefined> {
  const { api, events } = outlets;
  switch (step.type) {
    case "create":
      return api.create(step.resource as Resource, step.draft);
    case "update":
      return api.updateSubresource(step.resource, step.object.metadata, step.subresource ?? "", step.object);
    case "patch-metadata": {
      const { uid, resourceVersion } = step.object.metadata;
      const patch = { metadata: { ...step.metadata, uid, resourceVersion } };
      return api.patch(step.resource as Resource, step.object.metadata, patch);
    }
    case "delete":
      await api.delete(step.resource, step.object.metadata, step.options);
      return step.object;
    case "confirm-alive": {
      const { kind, metadata } = step.object;
      const current = await api.get(step.resource as Resource, metadata);
      if (current.metadata.uid === metadata.uid && !isTerminating(current)) return current;
      throw new ApiError(409, "Conflict", `${kind} ${metadata.name} has just been deleted`);
    }
    case "event":
      events.record(step.object, step.note);
      return undefined;
    case "in-order":
      await performInOrder(step.actions, outlets);
      return undefined;
    case "together":
      await performTogether(step.actions, outlets);
      return undefined;
  }
}

async function performInOrder(actions: readonly Action[], outlets: Outlets): Promise<void> {
  for (const action of actions) await perform(action, outlets);
}

async function performTogether(actions: readonly Action[], outlets: Outlets): Promise<void> {
  const errors: unknown[] = [];
  for (let start = 0; start < actions.length; start += MAX_IN_FLIGHT) {
    const batch = actions.slice(start, start + MAX_IN_FLIGHT);
    await Promise.all(
      batch.map((action) => perform(action, outlets).catch((error: unknown) => errors.push(error))),
    );
  }
  if (errors.length > 0) throw errors.find(isRefusal) ?? errors[0];
}
