import { firstWhere } from "#base/collections";
import {
  LoadSecond,
  type LoadUpdatesInit,
  type LoadPlan,
  type LoadProgress,
  type LoadSecondInit,
  type RunningLoadInit,
} from "#proto/load";

const MAX_SECONDS = 1800;
const MAX_ENDED_RUNS = 3;

/**
 * Encodes a second, since as objects a full log takes megabytes. The result is a string, because a small Buffer
 * would keep its whole pool block alive.
 */
const packed = (second: LoadSecondInit): string =>
  Buffer.from(LoadSecond.encode(second).finish()).toString("latin1");
const unpacked = (text: string): LoadSecond => LoadSecond.decode(Buffer.from(text, "latin1"));

/** The rate of a plan at a time, which lies on the straight line between the points before and after it. */
function plannedRateAt(rates: LoadPlan["rates"], timeMs: number): number {
  const next = firstWhere(rates, ({ atMs }) => (atMs ?? 0) > timeMs);
  const [before, after] = [rates[next - 1], rates[next]];
  const [fromMs, rate] = [before?.atMs ?? 0, before?.ratePerSecond ?? 0];
  if (!after) return rate;
  return rate + (((after.ratePerSecond ?? 0) - rate) * (timeMs - fromMs)) / ((after.atMs ?? 0) - fromMs);
}

/** The progress of all running loads, and their recent results, whoever started them. */
export class LoadLog {
  private readonly running = new Map<string, RunningLoadInit>();
  private readonly steeredRates = new Map<string, number>();
  private ended: RunningLoadInit[] = [];
  private readonly seconds: string[] = [];
  private count = 0;

  note({ id, namespace, service, entry, port, path, rates }: LoadPlan, progress: LoadProgress): void {
    const { elapsedMs, sent, ok, failed, failuresByCause, responsesByStatus, pods, seconds } = progress;
    const durationMs = rates.at(-1)?.atMs;
    const ratePerSecond = this.steeredRates.get(id) ?? plannedRateAt(rates, elapsedMs);
    const plan = { id, namespace, service, entry, port, path, durationMs, ratePerSecond };
    this.running.set(id, { ...plan, elapsedMs, sent, ok, failed, failuresByCause, responsesByStatus, pods });
    this.count += seconds.length;
    this.seconds.push(...seconds.map(packed));
    this.seconds.splice(0, this.seconds.length - MAX_SECONDS);
  }

  noteRate(id: string, ratePerSecond: number): void {
    if (this.running.has(id)) this.steeredRates.set(id, ratePerSecond);
  }

  end(id: string): void {
    const run = this.running.get(id);
    if (run) this.ended = [...this.ended, { ...run, pods: [] }].slice(-MAX_ENDED_RUNS);
    this.steeredRates.delete(id);
    this.running.delete(id);
  }

  after(cursor: number): LoadUpdatesInit {
    const seconds = this.seconds.slice(Math.max(0, this.seconds.length - (this.count - cursor)));
    const { running, ended } = this;
    return { running: [...running.values()], ended, seconds: seconds.map(unpacked), cursor: this.count };
  }
}
