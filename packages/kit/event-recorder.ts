import { ignoreNotFound } from "#kube/api-error";
import { referenceTo } from "#kube/meta";
import { events } from "#kube/resources";
import type { Draft, Event, KubeObject } from "#kube/types";
import type { ApiClient } from "./api-client.ts";
import type { Surroundings } from "./component.ts";
import { messageOf } from "./errors.ts";

export interface EventNote {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** The part of the object that it concerns, such as `spec.containers{app}`. */
  readonly fieldPath?: string;
}

export const normal = (reason: string, message: string): EventNote => ({ type: "Normal", reason, message });
export const warning = (reason: string, message: string): EventNote => ({ type: "Warning", reason, message });

/** Distinct events remembered for counting their repeats. */
const MAX_REMEMBERED = 4096;
/** Beyond this many unfinished writes, events are dropped: they never hold up the work they describe. */
const MAX_WRITING = 2000;

interface Series {
  event: Draft<Event> & { readonly metadata: { readonly name: string }; readonly count: number };
  storedCount: number;
  writing: boolean;
}

/** Writes Events in the background. A repeat raises the count of the first. */
export class EventRecorder {
  private readonly series = new Map<string, Series>();
  private readonly api: ApiClient;
  private writing = 0;
  private lastSuffix = 0n;

  constructor(
    api: ApiClient,
    private readonly source: { readonly component: string; readonly host?: string },
    private readonly surroundings: Surroundings,
  ) {
    this.api = api.direct();
  }

  record(object: KubeObject, note: EventNote): void {
    const key = JSON.stringify([object.metadata.uid, note.fieldPath, note.type, note.reason, note.message]);
    const series = this.series.get(key) ?? {
      event: this.draft(object, note),
      storedCount: 0,
      writing: false,
    };
    series.event = {
      ...series.event,
      count: series.event.count + 1,
      lastTimestamp: this.surroundings.clock.now().timestamp,
    };

    // A Map keeps insertion order, so its first key is the one least recently used.
    this.series.delete(key);
    this.series.set(key, series);
    const [oldest = key] = this.series.keys();
    if (this.series.size > MAX_REMEMBERED) this.series.delete(oldest);

    if (!series.writing && this.writing < MAX_WRITING) void this.write(series);
  }

  private draft(object: KubeObject, { type, reason, message, fieldPath }: EventNote): Series["event"] {
    const now = this.surroundings.clock.now();
    // Names sort in the order of recording, which is the order that kubectl lists them in.
    const nanos = BigInt(now.epochMs) * 1_000_000n + BigInt(Math.floor(Math.random() * 500_000));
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
      source: this.source,
      reportingComponent: this.source.component,
      reportingInstance: this.source.host ?? "",
      firstTimestamp: now.timestamp,
      count: 0,
    };
  }

  private async write(series: Series): Promise<void> {
    series.writing = true;
    this.writing += 1;
    try {
      while (series.storedCount < series.event.count) {
        const { event, storedCount } = series;
        const { metadata, count, lastTimestamp } = event;
        // Set first: after a lost reply the next repeat patches, and creates only if that finds nothing.
        series.storedCount = count;
        const patched =
          storedCount > 0 &&
          (await this.api.patch(events, metadata, { count, lastTimestamp }).catch(ignoreNotFound));
        if (!patched) await this.api.create(events, event);
      }
    } catch (error) {
      this.surroundings.log.debug(
        { event: series.event.reason, reason: messageOf(error) },
        "dropped an event",
      );
    }
    series.writing = false;
    this.writing -= 1;
  }
}
