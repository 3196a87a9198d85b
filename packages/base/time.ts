/** Time that the cluster waits. It shrinks with the speed, but never below its floor of real time. */
export interface ClusterDuration {
  readonly kind: "cluster";
  readonly ms: number;
  readonly floorMs: number;
}

/** Time that does not follow the speed: probes, grace periods, and our own time-outs and retries. */
export interface RealDuration {
  readonly kind: "real";
  readonly ms: number;
}

export type Duration = (ClusterDuration | RealDuration) & {
  /** A wait of the other kind, which a change of speed could make end first. Set by `Moment.soonest`. */
  readonly alternative?: Duration;
  /** Set by `asRoutine`. */
  readonly routine?: Routine;
};

/**
 * Marks a timer that is set again and again, and changes nothing while the cluster is healthy. A simulated run skips
 * such timers until something fails. A `heartbeat` shows that its sender lives, a `monitor` looks for missing
 * heartbeats, and a `refresh` rewrites what no decision depends on.
 */
export interface Routine {
  readonly role: "heartbeat" | "monitor" | "refresh";
  readonly periodMs: number;
}

/** Marks the wait for the next tick of a routine. */
export const asRoutine = (role: Routine["role"], period: Duration, wait = period): Duration => ({
  ...wait,
  routine: { role, periodMs: period.ms },
});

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

/** Recent results of `formatTimestamp`, each in the place of its second. */
const formatted = Array.from({ length: 32 }, () => ({ second: NaN, text: "" }));

/** Formats a time as objects carry it, in whole seconds. Most calls repeat a recent result. */
export function formatTimestamp(epochMs: number): string {
  const second = Math.floor(epochMs / 1000);
  const place = second & (formatted.length - 1);
  const known = formatted[place];
  if (known?.second === second) return known.text;
  const text = `${new Date(epochMs).toISOString().slice(0, 19)}Z`;
  formatted[place] = { second, text };
  return text;
}

/** How early a timer can fire and still count as being on its tick. */
const TIMER_SLACK_MS = 2;

/** A reading of the clock. It is a plain value, so functions that take it stay pure. */
export class Moment {
  constructor(
    readonly epochMs: number,
    private readonly history: SpeedHistory = [],
  ) {}

  get speed(): number {
    return this.history.at(-1)?.speed ?? 1;
  }

  /** The time in whole seconds. At speed 30 a second is half a cluster minute, so time short waits from a Moment. */
  get timestamp(): string {
    return formatTimestamp(this.epochMs);
  }

  get microTimestamp(): string {
    return `${new Date(this.epochMs).toISOString().slice(0, -1)}000Z`;
  }

  /** The cluster time that has passed since an instant, with each period counted at the speed that it ran at. */
  clusterMsSince(since: Instant): number {
    const startMs = epochMsOf(since);
    if (this.history.length === 0) return this.epochMs - startMs;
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

  /** The rest of a wait. Its `ms` is above zero exactly while the wait goes on. */
  remaining(duration: Duration, { since }: { readonly since: Instant }): Duration {
    if (duration.alternative) {
      const own = this.remaining(withoutAlternative(duration), { since });
      return this.sooner(own, this.remaining(duration.alternative, { since }));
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
    return duration.alternative ? Math.min(ownMs, this.toRealMs(duration.alternative)) : ownMs;
  }

  /** The wait that ends first, even if the speed changes meanwhile. */
  soonest(...durations: readonly (Duration | undefined)[]): Duration | undefined {
    const given = durations.filter((duration) => duration !== undefined);
    if (given.length <= 1 && !given[0]?.alternative) return given[0];
    const [first, ...later] = given
      .flatMap((duration) => [withoutAlternative(duration), duration.alternative])
      .filter((duration) => duration !== undefined)
      .sort((a, b) => this.toRealMs(a) - this.toRealMs(b));
    const alternative = later.find(({ kind }) => kind !== first?.kind);
    return first && alternative ? { ...first, alternative } : first;
  }

  /** Time until the next tick that all processes share, so that an idle process wakes once for all its timers. */
  untilAlignedTick(period: Duration): Duration {
    const periodMs = Math.ceil(this.toRealMs(period));
    const ms = periodMs + TIMER_SLACK_MS - ((this.epochMs + TIMER_SLACK_MS) % periodMs);
    return this.soonest(period, realMs(ms)) ?? period;
  }

  private sooner(a: Duration, b: Duration): Duration {
    return this.toRealMs(a) <= this.toRealMs(b) ? { ...a, alternative: b } : { ...b, alternative: a };
  }
}

const withoutAlternative = ({ alternative, ...own }: Duration): Duration => own;
