import { addTo, groupBy, sum } from "#base/collections";
import { linkKey } from "../keys.ts";
import { RATE_SECONDS, type Flow } from "../protocol.ts";

/** A link stays on the map for this long after its last call. */
const REMEMBERED_MS = 15 * 60_000;

/** The calls along one link of the map, in one report. */
export interface Hop {
  readonly from: string;
  readonly to: string;
  readonly count: number;
  readonly failures: Readonly<Record<string, number>>;
  readonly open: number;
}

export interface HopReport {
  /** Who has counted: a component's name, or a load's key. */
  readonly reporter: string;
  readonly source: Flow["source"];
  readonly atMs: number;
  readonly overMs: number;
  readonly hops: readonly Hop[];
}

export interface SeenLink {
  readonly from: string;
  readonly to: string;
  readonly atMs: number;
}

interface Rates {
  perSecond: number;
  open: number;
  readonly failures: Map<string, number>;
}

/** The calls of the last few seconds, and the links that have had any lately. */
export class CallHistory {
  private reports: HopReport[] = [];
  private readonly seen = new Map<string, SeenLink>();

  add(report: HopReport): void {
    this.reports.push(report);
    for (const { from, to, count, open } of report.hops)
      if (count + open > 0) this.seen.set(linkKey(from, to), { from, to, atMs: report.atMs });
  }

  /** Drops what is too old at that time, and the reports of those that `isGone` holds for. */
  forget(nowMs: number, isGone: (reporter: string) => boolean): void {
    this.reports = this.reports.filter(
      ({ atMs, reporter }) => nowMs - atMs < 1000 * RATE_SECONDS && !isGone(reporter),
    );
    for (const [key, { atMs }] of this.seen) if (nowMs - atMs > REMEMBERED_MS) this.seen.delete(key);
  }

  get seenLinks(): ReadonlyMap<string, SeenLink> {
    return this.seen;
  }

  /** Whether the absence of calls in this reporter's reports means that there were none. */
  isCounting(wanted: string): boolean {
    return this.reports.some(({ reporter, overMs }) => reporter === wanted && overMs > 0);
  }

  /** The flows of each link that has any, by its key. */
  flows(): Map<string, Flow[]> {
    const byLink = new Map<string, Map<Flow["source"], Rates>>();
    for (const reports of groupBy(this.reports, ({ reporter }) => reporter).values()) {
      const seconds = sum(reports, ({ overMs }) => overMs) / 1000;
      for (const report of seconds > 0 ? reports : []) {
        for (const { from, to, count, failures, open } of report.hops) {
          const bySource = byLink.get(linkKey(from, to)) ?? new Map<Flow["source"], Rates>();
          const rates = bySource.get(report.source) ?? {
            perSecond: 0,
            open: 0,
            failures: new Map<string, number>(),
          };
          byLink.set(linkKey(from, to), bySource.set(report.source, rates));
          rates.perSecond += count / seconds;
          if (report === reports.at(-1)) rates.open += open;
          for (const [cause, failed] of Object.entries(failures))
            addTo(rates.failures, cause, failed / seconds);
        }
      }
    }
    return new Map([...byLink].map(([key, bySource]) => [key, [...bySource].flatMap(flowOf)]));
  }
}

function flowOf([source, { perSecond, open, failures }]: [Flow["source"], Rates]): Flow | [] {
  // An unanswered connection is found to be so a report after it was counted, so failures can outnumber the count.
  const whole = Math.max(perSecond, sum(failures.values()));
  if (whole + open === 0) return [];
  const shares = [...failures].map(
    ([cause, rate]) => [cause, Number((rate / whole).toPrecision(3))] as const,
  );
  return { source, perSecond: Number(perSecond.toPrecision(3)), open, failures: Object.fromEntries(shares) };
}
