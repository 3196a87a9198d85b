import type { ApiClient } from "#component/api-client";
import type { EventRecorder } from "#component/event-recorder";
import { ApiError, isNotFound } from "#kube/api-error";
import { isTerminating } from "#kube/meta";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { Action } from "./actions.ts";

/** The most actions of one `together` that are in flight at once. */
const MAX_IN_FLIGHT = 256;
/** The status codes of lost races and overload. They say nothing about the request, and the next pass resolves them. */
const TRANSIENT_CODES = [404, 409, 429];

export interface ApplyDeps {
  readonly api: Pick<ApiClient, "get" | "create" | "updateSubresource" | "patch" | "delete">;
  readonly events: Pick<EventRecorder, "record">;
  /** Called for each step that took effect on an object. */
  readonly onEffect?: (action: Action, object: KubeObject) => void;
}

const isRefusal = (error: unknown): error is ApiError =>
  // A webhook that cannot be called gives a 500.
  error instanceof ApiError && error.code <= 500 && !TRANSIENT_CODES.includes(error.code);

const isNamespaceTerminating = (error: unknown): boolean =>
  error instanceof ApiError &&
  (error.details?.causes ?? []).some(({ reason }) => reason === "NamespaceTerminating");

/** Applies an action through the API, followed by its `onDone` or `onRefused` actions. */
export async function applyAction(action: Action, deps: ApplyDeps): Promise<void> {
  let affected: KubeObject | undefined;
  try {
    affected = await applyStep(action, deps);
  } catch (error) {
    if (action.type === "create" && isNamespaceTerminating(error)) return;
    if (action.type === "delete" && isNotFound(error)) return;
    if (action.onRefused && isRefusal(error)) await applyInOrder(action.onRefused(error.message), deps);
    throw error;
  }
  if (affected) deps.onEffect?.(action, affected);
  if (action.onDone && affected) await applyInOrder(action.onDone(affected), deps);
}

async function applyStep(step: Action, deps: ApplyDeps): Promise<KubeObject | undefined> {
  const { api, events } = deps;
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
      await applyInOrder(step.actions, deps);
      return undefined;
    case "together":
      await applyTogether(step.actions, deps);
      return undefined;
  }
}

async function applyInOrder(actions: readonly Action[], deps: ApplyDeps): Promise<void> {
  for (const action of actions) await applyAction(action, deps);
}

async function applyTogether(actions: readonly Action[], deps: ApplyDeps): Promise<void> {
  const errors: unknown[] = [];
  for (let start = 0; start < actions.length; start += MAX_IN_FLIGHT) {
    const batch = actions.slice(start, start + MAX_IN_FLIGHT);
    await Promise.all(
      batch.map((action) => applyAction(action, deps).catch((error: unknown) => errors.push(error))),
    );
  }
  if (errors.length > 0) throw errors.find(isRefusal) ?? errors[0];
}
