import type { Clock } from "#base/clock";
import { realMs } from "#base/time";
import type { DiskUsageInit, FilesUsageInit } from "#proto/node";
import type { Pod } from "../pods/pod.ts";
import { measure, type Footprint } from "./measure.ts";

/** The enforcer shares this thread, and must not be kept waiting. */
const SLICE_MS = 3;
/** An answer is reused for this many times as long as it took, which holds walking to 2% of a core. */
const REST_FACTOR = 50;
const MAX_REST_MS = 60_000;

/** Measures what a node's pods have written. */
export class DiskMeter {
  private last?: Promise<DiskUsageInit>;
  private staleAtMs = 0;
  private walkedPods = "";
  private sliceStartMs = 0;
  private busyMs = 0;

  /** `state` is the runtime's own part of `disk`, of which only the pods' files count. */
  constructor(
    private readonly clock: Clock,
    private readonly disk: string,
    private readonly state: string,
  ) {}

  async read(pods: () => readonly Pod[]): Promise<DiskUsageInit> {
    const running = (): string[] => pods().flatMap(({ isRunning, spec }) => (isRunning ? [spec.podUid] : []));
    await this.last;
    // An answer that still holds an evicted pod's files would get a second pod evicted.
    const now = new Set(running());
    const hasFreed = this.walkedPods.split(" ").some((uid) => uid && !now.has(uid));
    if (!this.last || hasFreed || this.clock.monotonicMs() >= this.staleAtMs) {
      this.walkedPods = [...now].join(" ");
      this.staleAtMs = Infinity;
      this.last = this.walk(pods());
    }
    return this.last;
  }

  private async walk(pods: readonly Pod[]): Promise<DiskUsageInit> {
    this.sliceStartMs = this.clock.monotonicMs();
    this.busyMs = 0;
    let { bytes, inodes } = await this.measure([this.disk], this.state);
    const files: FilesUsageInit[] = [];
    for (const { spec, volumes, containers } of pods) {
      const parts = [
        ...volumes.emptyDirs().map(([volume, folder]) => ({ volume, folders: [folder] })),
        ...[...containers].map(({ spec: { name }, folder, live }) => ({
          container: name,
          folders: [folder, ...(live?.program.writableFolders ?? [])],
        })),
      ];
      for (const { folders, ...owner } of parts) {
        const footprint = await this.measure(folders);
        files.push({ podUid: spec.podUid, ...owner, ...footprint });
        bytes += footprint.bytes;
        inodes += footprint.inodes;
      }
    }
    const nowMs = this.clock.monotonicMs();
    const tookMs = this.busyMs + nowMs - this.sliceStartMs;
    this.staleAtMs = nowMs + Math.min(tookMs * REST_FACTOR, MAX_REST_MS);
    return { bytes, inodes, files };
  }

  private async measure(folders: readonly string[], leaveOut?: string): Promise<Footprint> {
    const walk = measure(folders, leaveOut);
    for (let step = walk.next(); ; step = walk.next()) {
      if (step.done) return step.value;
      const sliceMs = this.clock.monotonicMs() - this.sliceStartMs;
      if (sliceMs < SLICE_MS) continue;
      // A longer slice was the host's doing, or one slow call.
      this.busyMs += SLICE_MS;
      await this.clock.sleep(realMs(1));
      this.sliceStartMs = this.clock.monotonicMs();
    }
  }
}
