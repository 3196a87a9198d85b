import type { ComponentDeps } from "#base/component-deps";
import type { ApiClient } from "#component/api-client";
import { runController, type Controller, type Plan } from "#component/controller";
import { EventRecorder } from "#component/event-recorder";
import type { Informers } from "#component/informers";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { logSubject } from "#protocol/names/log-subject";
import type { KubeObject } from "#kube/types";
import type { Action } from "./actions.ts";
import { applyAction } from "./apply.ts";

/** The dependencies that every controller is started with. */
export interface ControllerContext extends ComponentDeps {
  readonly api: ApiClient;
  readonly informers: Pick<Informers, "of" | "drop">;
  readonly launch: Pick<ElectedLaunch, "caCertificatePem">;
  /** Erases the data of a provisioned volume, given the name of its folder. */
  readonly removeVolume: (folder: string) => Promise<void>;
}

export type ActionPlan = Plan<Action>;

export const NO_ACTIONS: ActionPlan = { actions: [] };

export interface Reconciler<O> extends Omit<Controller<O | undefined, Action>, "plan" | "apply"> {
  /** The source component of its events, where Kubernetes' is not `NAME-controller`. */
  readonly reportsAs?: string;
  /** Called for each write that took effect. */
  readonly onEffect?: (action: Action) => void;
  /** Decides what to write. It is not called when `observe` finds nothing. */
  readonly plan: Controller<O, Action>["plan"];
}

const DONE: Partial<Record<Action["type"], string>> = {
  create: "created",
  update: "updated",
  "patch-metadata": "patched",
  delete: "deleted",
};

/** Starts a reconciler whose plans are made of the actions in actions.ts. */
export function startReconciler<O>(context: ControllerContext, reconciler: Reconciler<O>): void {
  const { api, log } = context;
  const { name, reportsAs = `${name}-controller`, plan } = reconciler;
  const events = new EventRecorder(api, { component: reportsAs }, context);
  const onEffect = (action: Action, object: KubeObject): void => {
    reconciler.onEffect?.(action);
    if (action.type === "confirm-alive") return;
    const subresource = action.type === "update" ? action.subresource : undefined;
    // Status writes are logged at debug level, because nearly every change to a dependent causes one.
    const level = subresource === "status" ? "debug" : "info";
    if (log.isLevelEnabled(level))
      log[level]({ ...logSubject(object), controller: name, subresource }, DONE[action.type] ?? action.type);
  };
  runController(
    {
      ...reconciler,
      plan: (observed, now) => (observed === undefined ? NO_ACTIONS : plan(observed, now)),
      apply: (action: Action) => applyAction(action, { api, events, onEffect }),
    },
    context,
  );
}

/** Resolves to the same informers once each has synced. */
export async function synced<T extends readonly { readonly synced: Promise<void> }[]>(
  ...informers: T
): Promise<T> {
  await Promise.all(informers.map((informer) => informer.synced));
  return informers;
}
