import {
  LoadSecond,
  type LoadUpdatesInit,
  type LoadPlan,
  type LoadProgress,
  type LoadSecondInit,
  type RunningLoadInit,
} from "#proto/load";

const MAX_SECONDS = 1800;

/**
 * Encodes a second, since as objects a full log takes megabytes. The result is a string, because a small Buffer
 * would keep its whole pool block alive.
 */
const packed = (second: LoadSecondInit): string =>
  Buffer.from(LoadSecond.encode(second).finish()).toString("latin1");
const unpacked = (text: string): LoadSecond => LoadSecond.decode(Buffer.from(text, "latin1"));

/** The progress of all running loads, and their recent results, whoever started them. */
export class LoadLog {
  private readonly running = new Map<string, RunningLoadInit>();
  private readonly seconds: string[] = [];
  private count = 0;

  note({ id, namespace, service, entry, port, path, rates }: LoadPlan, progress: LoadProgress): void {
    const { elapsedMs, sent, failed, seconds } = progress;
    const durationMs = rates.at(-1)?.atMs;
    this.running.set(id, { id, namespace, service, entry, port, path, durationMs, elapsedMs, sent, failed });
    this.count += seconds.length;
    this.seconds.push(...seconds.map(packed));
    this.seconds.splice(0, this.seconds.length - MAX_SECONDS);
  }

  end(id: string): void {
    this.running.delete(id);
  }

  after(cursor: number): LoadUpdatesInit {
    const seconds = this.seconds.slice(Math.max(0, this.seconds.length - (this.count - cursor)));
    return { running: [...this.running.values()], seconds: seconds.map(unpacked), cursor: this.count };
  }
}
