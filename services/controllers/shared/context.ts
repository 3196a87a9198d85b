import type { ApiClient } from "#kit/api-client";
import type { Surroundings } from "#kit/component";
import { runController, type Controller, type Plan } from "#kit/controller";
import { EventRecorder } from "#kit/event-recorder";
import type { Informers } from "#kit/informers";
import type { Action } from "./actions.ts";
import { perform } from "./perform.ts";

/** What every controller is started with. */
export interface Context extends Surroundings {
  readonly api: ApiClient;
  readonly informers: Pick<Informers, "of" | "drop">;
  /** Holds a folder for each provisioned volume. */
  readonly volumesDirectory: string;
}

export type Decision = Plan<Action>;

export const NOTHING: Decision = { actions: [] };

export interface Reconciler<O> extends Omit<Controller<O | undefined, Action>, "plan" | "apply"> {
  /** The source of its events, where Kubernetes' is not `NAME-controller`. */
  readonly reportsAs?: string;
  /** Not called when `observe` finds nothing. */
  readonly plan: Controller<O, Action>["plan"];
}

/** Runs a reconciler whose plans are made of the shared actions. */
export function reconcile<O>(context: Context, reconciler: Reconciler<O>): void {
  const { api } = context;
  const { name, reportsAs = `${name}-controller`, plan } = reconciler;
  const events = new EventRecorder(api, { component: reportsAs }, context);
  runController(
    {
      ...reconciler,
      plan: (observed, now) => (observed === undefined ? NOTHING : plan(observed, now)),
      apply: (action: Action) => perform(action, { api, events }),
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
