import type { ComponentDeps } from "#base/component-deps";
import type { Duration, Moment } from "#base/time";
import { Mailbox } from "./mailbox.ts";

export interface Plan<A> {
  readonly actions: readonly A[];
  readonly wakeIn?: Duration;
}

export type Enqueue = (key: string, storedAtMs?: number) => void;

/** A reconciler: it decides in `plan`, which is pure, and does its I/O in `apply`. */
export interface Controller<O, A> {
  readonly name: string;
  /** If its keys name objects, their kind. */
  readonly kind?: string;
  readonly workers?: number;
  /** Called once, to subscribe to whatever should prompt a pass. */
  readonly watch: (enqueue: Enqueue) => void;
  readonly observe: (key: string) => O | Promise<O>;
  readonly plan: (observed: O, now: Moment) => Plan<A>;
  /** Actions run in order. One that throws drops the rest, and the key is planned afresh later. */
  readonly apply: (action: A) => Promise<unknown>;
}

/** Start it once the informers that it reads have synced. */
export function runController<O, A>(controller: Controller<O, A>, deps: ComponentDeps): Mailbox {
  const { name, kind, workers, watch, observe, plan, apply } = controller;
  const { clock } = deps;
  const handle = async (key: string): Promise<Duration | undefined> => {
    const observed = await observe(key);
    const now = clock.now();
    const { actions, wakeIn } = plan(observed, now);
    for (const action of actions) await apply(action);
    return wakeIn && clock.now().remaining(wakeIn, { since: now });
  };
  const mailbox = new Mailbox({ name, kind, workers, handle }, deps);
  watch((key, storedAtMs) => mailbox.add(key, storedAtMs));
  return mailbox;
}
