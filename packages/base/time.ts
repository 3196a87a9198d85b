/** Time that the cluster waits. It shrinks with the speed, but never below its floor of real time. */
export interface ClusterDuration {
  readonly kind: "cluster";
  readonly ms: number;
  readonly floorMs: number;
}

/** Real time: for what measures a workload, and for our own time-outs and retries. */
export interface RealDuration {
  readonly kind: "real";
  readonly ms: number;
}

export type Duration = (ClusterDuration | RealDuration) & {
  /** A wait of the other kind, which a change of speed could make end first. Set by `Moment.soonest`. */
  readonly rival?: Duration;
};

export function clusterSeconds(seconds: number, { floorSeconds = 0 } = {}): ClusterDuration {
  return { kind: "cluster", ms: seconds * 1000, floorMs: Math.min(floorSeconds, seconds) * 1000 };
}

export const realMs = (ms: number): RealDuration => ({ kind: "real", ms });
export const realSeconds = (seconds: number): RealDuration => realMs(seconds * 1000);

/** Changes of speed, oldest first. Before the first, the speed was 1. */
export type SpeedHistory = readonly { readonly atMs: number; readonly speed: number }[];

/** A timestamp from an object, wall-clock milliseconds, or a Moment. */
export type Instant = string | number | Moment;

export function epochMsOf(instant: Instant): number {
  if (typeof instant === "string") return Date.parse(instant);
  return typeof instant === "number" ? instant : instant.epochMs;
}

let formatted = { second: NaN, text: "" };

/** As objects carry it, in whole seconds. Nearly every call is for the same second as the last. */
export function formatTimestamp(epochMs: number): string {
  const second = Math.floor(epochMs / 1000);
  if (second !== formatted.second)
    formatted = { second, text: `${new Date(epochMs).toISOString().slice(0, 19)}Z` };
  return formatted.text;
}

/** A timer can fire this much before its beat, which has then been kept. */
const TIMER_SLACK_MS = 2;

/** One reading of the clock. It is a plain value, so functions that take it stay pure. */
export class Moment {
  constructor(
    readonly epochMs: number,
    private readonly history: SpeedHistory = [],
  ) {}

  get speed(): number {
    return this.history.at(-1)?.speed ?? 1;
  }

  /** Whole seconds: at speed 30 that is half a cluster minute, so time short waits from a Moment. */
  get timestamp(): string {
    return formatTimestamp(this.epochMs);
  }

  get microTimestamp(): string {
    return `${new Date(this.epochMs).toISOString().slice(0, -1)}000Z`;
  }

  /** Cluster time since then, each stretch counted at the speed that it ran at. */
  clusterMsSince(since: Instant): number {
    const startMs = epochMsOf(since);
    let total = 0;
    let untilMs = this.epochMs;
    for (const { atMs, speed } of this.history.toReversed()) {
      if (atMs <= startMs) return total + (untilMs - startMs) * speed;
      if (atMs >= untilMs) continue;
      total += (untilMs - atMs) * speed;
      untilMs = atMs;
    }
    return total + (untilMs - startMs);
  }

  /** What is left of a wait. Its `ms` is above zero exactly while the wait goes on. */
  remaining(duration: Duration, { since }: { readonly since: Instant }): Duration {
    if (duration.rival) {
      const [own, rival] = [withoutRival(duration), duration.rival];
      return this.race(this.remaining(own, { since }), this.remaining(rival, { since }));
    }
    const elapsedMs = this.epochMs - epochMsOf(since);
    if (duration.kind === "real") return realMs(Math.max(0, duration.ms - elapsedMs));
    const floorMs = duration.floorMs > 0 ? Math.max(0, duration.floorMs - elapsedMs) : 0;
    const ms = duration.ms - this.clusterMsSince(since);
    return ms > 0 ? { kind: "cluster", ms, floorMs } : realMs(floorMs);
  }

  hasElapsed(duration: Duration, start: { readonly since: Instant }): boolean {
    return this.remaining(duration, start).ms === 0;
  }

  /** How long a wait that starts now takes, if the speed stays as it is. */
  toRealMs(duration: Duration): number {
    const ownMs =
      duration.kind === "real" ? duration.ms : Math.max(duration.ms / this.speed, duration.floorMs);
    return duration.rival ? Math.min(ownMs, this.toRealMs(duration.rival)) : ownMs;
  }

  /** The wait that ends first, even if the speed changes meanwhile. */
  soonest(...durations: readonly (Duration | undefined)[]): Duration | undefined {
    const [first, ...later] = durations
      .flatMap((duration) => [duration && withoutRival(duration), duration?.rival])
      .filter((duration) => duration !== undefined)
      .sort((a, b) => this.toRealMs(a) - this.toRealMs(b));
    const rival = later.find(({ kind }) => kind !== first?.kind);
    return first && rival ? { ...first, rival } : first;
  }

  /** Up to a period, to a moment that all processes share. Waking costs an idle one more than its work does. */
  untilAlignedTick(period: Duration): Duration {
    const periodMs = Math.ceil(this.toRealMs(period));
    const ms = periodMs + TIMER_SLACK_MS - ((this.epochMs + TIMER_SLACK_MS) % periodMs);
    return this.soonest(period, realMs(ms)) ?? period;
  }

  private race(a: Duration, b: Duration): Duration {
    return this.toRealMs(a) <= this.toRealMs(b) ? { ...a, rival: b } : { ...b, rival: a };
  }
}

const withoutRival = ({ rival, ...own }: Duration): Duration => own;
