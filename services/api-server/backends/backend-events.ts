// Records the Events from which `why` and drills learn of backends that are skipped or that block writes.
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { clusterSeconds, type Moment } from "#base/time";
import { BACKEND_SKIPPED, WEBHOOK_FAILED, WEBHOOK_RECOVERED, webhookFieldPath } from "#kube/backend-events";
import { referenceTo } from "#kube/meta";
import type { Draft, Event, KubeObject } from "#kube/types";

/** Well within an Event's life, so that one exists for as long as its cause does. */
const REPEAT_PERIOD = clusterSeconds(600);
const MAX_REMEMBERED = 1024;
const MAX_NAME_CHARACTERS = 200;
const MAX_MESSAGE_CHARACTERS = 1024;

/** When each kind of Event about one backend was last recorded. */
type Recorded = RecentMap<Moment>;

/** A write that a webhook's failure has blocked. */
export interface BlockedWrite {
  /** Such as `CREATE of pods`. */
  readonly action: string;
  readonly namespace: string;
  readonly reason: string;
}

/** A changed configuration starts afresh. */
const webhookKey = ({ metadata }: KubeObject, name: string): string => `${metadata.resourceVersion}/${name}`;

export class BackendEvents {
  private readonly skips: Recorded = new RecentMap(MAX_REMEMBERED);
  /** The webhooks that have failed since they last answered. */
  private readonly failing = new RecentMap<Recorded>(MAX_REMEMBERED);

  constructor(
    private readonly create: (event: Draft<Event>) => Promise<unknown>,
    private readonly deps: Pick<ComponentDeps, "clock" | "log">,
  ) {}

  /** `owner` is the object that configures the backend. */
  skipped(owner: KubeObject, message: string): void {
    if (!this.isDue(this.skips, `${owner.metadata.uid} ${message}`)) return;
    this.record(owner, { type: "Warning", reason: BACKEND_SKIPPED, message });
  }

  webhookFailed(configuration: KubeObject, name: string, { action, namespace, reason }: BlockedWrite): void {
    const key = webhookKey(configuration, name);
    const recorded = this.failing.get(key) ?? new RecentMap(MAX_REMEMBERED);
    this.failing.set(key, recorded);
    if (!this.isDue(recorded, `${action} ${namespace}`)) return;
    const message = `Webhook ${name} blocked ${action}${namespace && ` in namespace ${namespace}`}: ${reason}`;
    this.record(
      configuration,
      { type: "Warning", reason: WEBHOOK_FAILED, message, related: { namespace } },
      name,
    );
  }

  webhookAnswered(configuration: KubeObject, name: string): void {
    const key = webhookKey(configuration, name);
    if (!this.failing.get(key)) return;
    this.failing.delete(key);
    this.record(
      configuration,
      { type: "Normal", reason: WEBHOOK_RECOVERED, message: `Webhook ${name} answers again` },
      name,
    );
  }

  private isDue(recorded: Recorded, key: string): boolean {
    const [now, since] = [this.deps.clock.now(), recorded.get(key)];
    if (since && !now.hasElapsed(REPEAT_PERIOD, { since })) return false;
    recorded.set(key, now);
    return true;
  }

  private record(
    owner: KubeObject,
    content: Pick<Event, "type" | "reason" | "message" | "related">,
    webhook?: string,
  ): void {
    const { timestamp } = this.deps.clock.now();
    this.create({
      ...content,
      message: content.message?.slice(0, MAX_MESSAGE_CHARACTERS),
      metadata: {
        generateName: `${owner.metadata.name.slice(0, MAX_NAME_CHARACTERS).replace(/[.-]+$/, "")}-`,
      },
      involvedObject: { ...referenceTo(owner), fieldPath: webhook && webhookFieldPath(webhook) },
      source: { component: "api-server" },
      firstTimestamp: timestamp,
      lastTimestamp: timestamp,
      count: 1,
    }).catch((error: unknown) => this.deps.log.warn({ reason: messageOf(error) }, "cannot record an event"));
  }
}
