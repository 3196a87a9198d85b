import type { Clock } from "#base/clock";
import type { Call, CallReport } from "#protocol/messages/calls";

/** Counting stops when nobody has taken a report for this long. The kernel forgets a closed connection as soon. */
const MAX_REPORT_PERIOD_MS = 5000;

interface Counts {
  count: number;
  open: number;
  readonly failures: Record<string, number>;
}

/** Counts calls between reports, for one reader. It counts nothing while that reader is away. */
export class CallTally {
  private readonly counts = new Map<string, Call & Counts>();
  private takenAtMs: number | undefined;

  constructor(private readonly clock: Clock) {}

  addCall(call: Call): void {
    if (this.hasReader) this.countsOf(call).count++;
  }

  addFailure(call: Call, cause: string): void {
    if (!this.hasReader) return;
    const { failures } = this.countsOf(call);
    failures[cause] = (failures[cause] ?? 0) + 1;
  }

  /** Gives the counts since the last report, with one `open` for each of those connections, and starts anew. */
  take(open: Iterable<Call> = []): CallReport {
    const nowMs = this.clock.monotonicMs();
    const overMs = this.hasReader ? nowMs - (this.takenAtMs ?? nowMs) : 0;
    if (overMs === 0) this.counts.clear();
    for (const call of open) this.countsOf(call).open++;
    const calls = [...this.counts.values()];
    this.counts.clear();
    this.takenAtMs = nowMs;
    return { overMs, calls };
  }

  private get hasReader(): boolean {
    return this.takenAtMs !== undefined && this.clock.monotonicMs() - this.takenAtMs <= MAX_REPORT_PERIOD_MS;
  }

  private countsOf({ from, to, podIp }: Call): Counts {
    const key = `${from} ${to} ${podIp}`;
    const counts = this.counts.get(key) ?? { from, to, podIp, count: 0, open: 0, failures: {} };
    this.counts.set(key, counts);
    return counts;
  }
}
