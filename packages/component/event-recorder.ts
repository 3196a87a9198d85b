import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { realSeconds } from "#base/time";
import { ApiError, ignoreNotFound } from "#kube/api-error";
import { logSubject } from "#protocol/names/log-subject";
import { referenceTo } from "#kube/meta";
import { events } from "#kube/resources";
import type { Draft, Event, KubeObject } from "#kube/types";
import type { ApiClient } from "./api-client.ts";
import { EventLimits } from "./event-limits.ts";

/** The content of an Event, without the object that it is about. */
export interface EventNote {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** The part of the object that the Event concerns, such as `spec.containers{app}`. */
  readonly fieldPath?: string;
  /** The action that was being taken. With one, the Event takes the form of `events.k8s.io`, as the scheduler's do. */
  readonly action?: string;
  /** Set for an event that cannot happen to its object again, and so need not be remembered. */
  readonly once?: boolean;
}

export const normal = (reason: string, message: string): EventNote => ({ type: "Normal", reason, message });
export const warning = (reason: string, message: string): EventNote => ({ type: "Warning", reason, message });

/** The number of distinct events that are remembered, in order to count their repeats. */
const MAX_REMEMBERED = 4096;
/** Beyond this many unfinished writes, events are dropped: they never hold up the work they describe. */
const MAX_WRITING = 2000;
const RETRY_DELAY = realSeconds(2);
/** After this time a stored Event would have expired. */
const RETRY_TIMEOUT = realSeconds(3600);

const isOutage = (error: unknown): boolean =>
  error instanceof ApiError && (error.code >= 500 || error.code === 429);

const inMicroseconds = (timestamp?: string): string | undefined => timestamp?.replace("Z", ".000000Z");

/**
 * Converts an Event with an action to the newer form, which names no source and counts repeats in a `series`. The
 * first occurrence has no `series`.
 */
function storedForm(event: Draft<Event>): Draft<Event> {
  if (!event.action) return event;
  const { source, count = 1, firstTimestamp, lastTimestamp, ...rest } = event;
  return {
    ...rest,
    source: {},
    reportingInstance: source?.host ?? source?.component,
    eventTime: inMicroseconds(firstTimestamp),
    series: count > 1 ? { count, lastObservedTime: inMicroseconds(lastTimestamp) } : undefined,
  };
}

interface Series {
  event: Draft<Event> & { readonly metadata: { readonly name: string }; readonly count: number };
  /** The count that should be stored. It lags while the spam filter holds repeats back. */
  dueCount: number;
  storedCount: number;
  /** Whether a write may have reached the store. */
  sent: boolean;
  writing: boolean;
}

/**
 * Writes Events in the background, and retries through an outage. A repeat raises the count of the first, as in
 * staging/src/k8s.io/client-go/tools/record/event.go.
 */
export class EventRecorder {
  private readonly series = new RecentMap<Series>(MAX_REMEMBERED);
  private readonly limits?: EventLimits;
  private readonly api: ApiClient;
  private writing = 0;
  private lastSuffix = 0n;

  constructor(
    api: ApiClient,
    private readonly source: { readonly component: string; readonly host?: string },
    private readonly deps: ComponentDeps,
    { limited = true } = {},
  ) {
    this.api = api.direct();
    if (limited) this.limits = new EventLimits(MAX_REMEMBERED);
  }

  record(object: KubeObject, note: EventNote): void {
    const { uid } = object.metadata;
    const { type, reason, fieldPath } = note;
    const now = this.deps.clock.now();
    const limits = note.once ? undefined : this.limits;
    const combined = limits?.combines(JSON.stringify([uid, type, reason]), note.message, now);
    const key = JSON.stringify([uid, type, reason, ...(combined ? [] : [fieldPath, note.message])]);
    const series = this.series.get(key) ?? {
      event: this.draft(object, note),
      dueCount: 0,
      storedCount: 0,
      sent: false,
      writing: false,
    };
    series.event = {
      ...series.event,
      message: combined ? `(combined from similar events): ${note.message}` : note.message,
      count: series.event.count + 1,
      lastTimestamp: now.timestamp,
    };
    if (!note.once) this.series.set(key, series);

    if (limits?.admits(JSON.stringify([uid, type]), now) === false) return;
    this.deps.log[type === "Warning" ? "warn" : "info"](
      { ...logSubject(object), event: reason },
      note.message,
    );
    series.dueCount = series.event.count;
    if (!series.writing && this.writing < MAX_WRITING) void this.write(series);
  }

  private draft(
    object: KubeObject,
    { type, reason, message, fieldPath, action }: EventNote,
  ): Series["event"] {
    const now = this.deps.clock.now();
    // Names sort in the order of recording, which is the order that kubectl lists them in.
    const nanos = BigInt(now.epochMs) * 1_000_000n + BigInt(this.deps.random.below(500_000));
    this.lastSuffix = nanos > this.lastSuffix ? nanos : this.lastSuffix + 1n;
    const { name, namespace = "default" } = object.metadata;
    return {
      metadata: {
        namespace,
        name: `${name.slice(0, 236).replace(/[.-]+$/, "")}.${this.lastSuffix.toString(16)}`,
      },
      involvedObject: { ...referenceTo(object), fieldPath },
      type,
      reason,
      message,
      action,
      source: this.source,
      reportingComponent: this.source.component,
      reportingInstance: this.source.host ?? "",
      firstTimestamp: now.timestamp,
      count: 0,
    };
  }

  private async write(series: Series): Promise<void> {
    const { clock, log } = this.deps;
    const since = clock.now();
    series.writing = true;
    this.writing += 1;
    while (series.storedCount < series.dueCount) {
      try {
        await this.store(series);
      } catch (error) {
        if (!isOutage(error) || clock.now().hasElapsed(RETRY_TIMEOUT, { since })) {
          log.debug({ event: series.event.reason, reason: messageOf(error) }, "dropped an event");
          break;
        }
        await clock.sleep(RETRY_DELAY);
      }
    }
    series.writing = false;
    this.writing -= 1;
  }

  private async store(series: Series): Promise<void> {
    const { event, sent } = series;
    const stored = storedForm(event);
    const { count, lastTimestamp, message } = stored;
    const repeat = { count, lastTimestamp, message, series: stored.series };
    // This is set before the write, so that after a lost reply the next try patches, and creates only if it finds
    // nothing.
    series.sent = true;
    const patched = sent && (await this.api.patch(events, event.metadata, repeat).catch(ignoreNotFound));
    if (!patched) await this.api.create(events, stored);
    series.storedCount = event.count;
  }
}
