import type { ComponentDeps } from "#base/component-deps";
import type { ApiClient } from "#component/api-client";
import { EventRecorder, normal, warning, type EventNote } from "#component/event-recorder";
import { Mailbox } from "#component/mailbox";
import { isConflict, isNotFound } from "#kube/api-error";
import type { KubeObject } from "#kube/types";
import type { ClusterPlan } from "../cluster-plan.ts";
import { planStatuses, type StatusChange } from "./statuses.ts";

/** An Ingress has no conditions, so events say what is wrong with it. */
const notesOf = ({ routing, leftAlone }: ClusterPlan): (readonly [KubeObject, EventNote])[] => [
  ...routing.ingresses.flatMap(({ ingress, problems }) =>
    problems.map(({ reason, message }) => [ingress, warning(reason, message)] as const),
  ),
  ...[...leftAlone.keys()].map(
    (object) =>
      [object, normal("OwnController", "kubedrill leaves it to the controller of its class")] as const,
  ),
];

/** Writes statuses and events in the background, so that a slow API server delays no change of routes. */
export class StatusWriter {
  private readonly events: EventRecorder;
  private readonly mailbox: Mailbox;
  private due = new Map<string, StatusChange>();
  private reported = new Set<string>();

  constructor(
    private readonly api: ApiClient,
    private readonly deps: ComponentDeps,
  ) {
    this.events = new EventRecorder(api, { component: "kubedrill-ingress" }, deps);
    this.mailbox = new Mailbox({ name: "ingress-status", handle: (uid) => this.write(uid) }, deps);
  }

  update(plan: ClusterPlan): void {
    const changes = planStatuses(plan, this.deps.clock.now().timestamp);
    this.due = new Map(changes.map((change) => [change.object.metadata.uid, change]));
    for (const uid of this.due.keys()) this.mailbox.add(uid);

    const notes = new Map(notesOf(plan).map((each) => [`${each[0].metadata.uid} ${each[1].message}`, each]));
    for (const [key, [object, note]] of notes) if (!this.reported.has(key)) this.events.record(object, note);
    this.reported = new Set(notes.keys());
  }

  private async write(uid: string): Promise<undefined> {
    const change = this.due.get(uid);
    if (!change) return;
    await this.api.updateStatus(change.resource, change.object).catch((error: unknown) => {
      // The change that won brings a new plan.
      if (!isConflict(error) && !isNotFound(error)) throw error;
    });
  }
}
