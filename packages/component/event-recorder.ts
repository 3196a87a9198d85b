import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { RecentMap } from "#base/recent-map";
import { realSeconds, type Moment } from "#base/time";
import { ApiError, ignoreNotFound } from "#kube/api-error";
import { logSubject } from "#protocol/names/log-subject";
import { referenceTo, type ObjectName } from "#kube/meta";
import { events } from "#kube/resources";
import type { Draft, Event, KubeObject, ObjectReference } from "#kube/types";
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

const inMicroseconds = (timestamp: string): string => timestamp.replace("Z", ".000000Z");

/** Returns the fields of an Event that a repeat changes. */
const repeatOf = ({ count, lastTimestamp, message, series }: Draft<Event>): object => ({
  count,
  lastTimestamp,
  message,
  series,
});

/** The latest occurrence of an event. */
interface Occurrence {
  readonly involvedObject: ObjectReference;
  readonly note: EventNote;
  readonly message: string;
  readonly timestamp: string;
}

/** An event and its repeats. A large cluster remembers hundreds of thousands, so it holds only what a repeat needs. */
interface Series {
  readonly name: string;
  readonly firstTimestamp: string;
  count: number;
  /** The count that should be stored. It lags while the spam filter holds repeats back. */
  dueCount: number;
  storedCount: number;
  /** Whether a write may have reached the store. */
  sent: boolean;
  /** Set while the series is being written. */
  latest: Occurrence | undefined;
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
    const similarKey = `${uid}\0${type}\0${reason}`;
    const combined = limits?.combines(similarKey, note.message, now);
    const key = combined ? similarKey : `${similarKey}\0${fieldPath ?? ""}\0${note.message}`;
    const series = (note.once ? undefined : this.series.get(key)) ?? this.newSeries(object, now);
    series.count += 1;
    if (!note.once) this.series.set(key, series);
    const occurrence = {
      involvedObject: Object.assign(referenceTo(object), { fieldPath }),
      note,
      message: combined ? `(combined from similar events): ${note.message}` : note.message,
      timestamp: now.timestamp,
    };
    if (series.latest) series.latest = occurrence;

    if (limits?.admits(`${uid}\0${type}`, now) === false) return;
    this.deps.log[type === "Warning" ? "warn" : "info"](
      Object.assign(logSubject(object), { event: reason }),
      note.message,
    );
    series.dueCount = series.count;
    if (!series.latest && this.writing < MAX_WRITING) void this.write(series, occurrence);
  }

  private newSeries({ metadata }: KubeObject, now: Moment): Series {
    // Names sort in the order of recording, which is the order that kubectl lists them in.
    const nanos = BigInt(now.epochMs) * 1_000_000n + BigInt(this.deps.random.below(500_000));
    this.lastSuffix = nanos > this.lastSuffix ? nanos : this.lastSuffix + 1n;
    return {
      name: `${metadata.name.slice(0, 236).replace(/[.-]+$/, "")}.${this.lastSuffix.toString(16)}`,
      firstTimestamp: now.timestamp,
      count: 0,
      dueCount: 0,
      storedCount: 0,
      sent: false,
      latest: undefined,
    };
  }

  /** An Event with an action takes the newer form, which names no source and counts its repeats in a `series`. */
  private draft(
    { name, firstTimestamp, count }: Series,
    { involvedObject, note: { type, reason, action }, message, timestamp }: Occurrence,
  ): Draft<Event> & { readonly metadata: ObjectName } {
    const { component, host } = this.source;
    const event = {
      metadata: { namespace: involvedObject.namespace ?? "default", name },
      involvedObject,
      type,
      reason,
      message,
      action,
      source: action ? {} : this.source,
      reportingComponent: component,
      reportingInstance: host ?? (action ? component : ""),
    };
    if (!action) return Object.assign(event, { firstTimestamp, count, lastTimestamp: timestamp });
    const series = count > 1 ? { count, lastObservedTime: inMicroseconds(timestamp) } : undefined;
    return Object.assign(event, { eventTime: inMicroseconds(firstTimestamp), series });
  }

  private async write(series: Series, occurrence: Occurrence): Promise<void> {
    const { clock, log } = this.deps;
    const since = clock.now();
    series.latest = occurrence;
    this.writing += 1;
    while (series.storedCount < series.dueCount) {
      try {
        await this.store(series, series.latest);
      } catch (error) {
        if (!isOutage(error) || clock.now().hasElapsed(RETRY_TIMEOUT, { since })) {
          log.debug({ event: occurrence.note.reason, reason: messageOf(error) }, "dropped an event");
          break;
        }
        await clock.sleep(RETRY_DELAY);
      }
    }
    series.latest = undefined;
    this.writing -= 1;
  }

  private async store(series: Series, occurrence: Occurrence): Promise<void> {
    const { count, sent } = series;
    const event = this.draft(series, occurrence);
    // This is set before the write, so that after a lost reply the next try patches, and creates only if it finds
    // nothing.
    series.sent = true;
    const patched =
      sent && (await this.api.patch(events, event.metadata, repeatOf(event)).catch(ignoreNotFound));
    if (!patched) await this.api.createWithoutResult(events, event);
    series.storedCount = count;
  }
}
