import type { ComponentDeps } from "#base/component-deps";
import type { ApiClient } from "#component/api-client";
import { runController, type Controller, type Plan } from "#component/controller";
import { EventRecorder } from "#component/event-recorder";
import type { Informers } from "#component/informers";
import { logSubject } from "#kube/log-subject";
import type { KubeObject } from "#kube/types";
import type { Action } from "./actions.ts";
import { perform } from "./perform.ts";

/** What every controller is started with. */
export interface Context extends ComponentDeps {
  readonly api: ApiClient;
  readonly informers: Pick<Informers, "of" | "drop">;
  /** Erases the data of a provisioned volume, given the name of its folder. */
  readonly removeVolume: (folder: string) => Promise<void>;
}

export type Decision = Plan<Action>;

export const NOTHING: Decision = { actions: [] };

export interface Reconciler<O> extends Omit<Controller<O | undefined, Action>, "plan" | "apply"> {
  /** The source of its events, where Kubernetes' is not `NAME-controller`. */
  readonly reportsAs?: string;
  /** Hears of each write that took effect. */
  readonly onEffect?: (action: Action) => void;
  /** Not called when `observe` finds nothing. */
  readonly plan: Controller<O, Action>["plan"];
}

const DONE: Partial<Record<Action["type"], string>> = {
  create: "created",
  update: "updated",
  "patch-metadata": "patched",
  delete: "deleted",
};

/** Runs a reconciler whose plans are made of the shared actions. */
export function reconcile<O>(context: Context, reconciler: Reconciler<O>): void {
  const { api, log } = context;
  const { name, reportsAs = `${name}-controller`, plan } = reconciler;
  const events = new EventRecorder(api, { component: reportsAs }, context);
  const onEffect = (action: Action, object: KubeObject): void => {
    reconciler.onEffect?.(action);
    if (action.type === "confirm-alive") return;
    const subresource = action.type === "update" ? action.subresource : undefined;
    // A status is rewritten for nearly every change beneath it.
    const level = subresource === "status" ? "debug" : "info";
    if (log.isLevelEnabled(level))
      log[level]({ ...logSubject(object), controller: name, subresource }, DONE[action.type] ?? action.type);
  };
  runController(
    {
      ...reconciler,
      plan: (observed, now) => (observed === undefined ? NOTHING : plan(observed, now)),
      apply: (action: Action) => perform(action, { api, events, onEffect }),
    },
    context,
  );
}

/** Resolves to the same informers once they hold everything. */
export async function synced<T extends readonly { readonly synced: Promise<void> }[]>(
  ...informers: T
): Promise<T> {
  await Promise.all(informers.map((informer) => informer.synced));
  return informers;
}
