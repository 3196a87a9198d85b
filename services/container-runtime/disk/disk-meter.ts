import type { Clock } from "#base/clock";
import { realMs } from "#base/time";
import type { DiskUsageInit, FilesUsageInit } from "#proto/node";
import { measure, type FolderUsage } from "./measure.ts";

/** The longest that a walk runs without yielding. The limit enforcer shares this thread, and must not be delayed. */
const SLICE_MS = 3;
/** A result is cached for this many times as long as it took to measure, which limits walking to 2% of a core. */
const CACHE_FACTOR = 50;
const MAX_CACHE_MS = 60_000;

/** Folders whose usage is reported together: one emptyDir volume, or one container's own files. */
export interface OwnedFolders {
  readonly owner: { readonly volume: string } | { readonly container: string };
  readonly folders: readonly string[];
}

export interface PodOnDisk {
  readonly uid: string;
  readonly isRunning: boolean;
  ownedFolders(): OwnedFolders[];
}

/** Measures what a node's pods have written. */
export class DiskMeter {
  private last?: Promise<DiskUsageInit>;
  private staleAtMs = 0;
  private walkedPodUids: readonly string[] = [];
  private sliceStartMs = 0;
  private busyMs = 0;

  /** `disk` is the node's folder. `state` is the runtime's own folder within it, in which only the pods' files count. */
  constructor(
    private readonly clock: Clock,
    private readonly disk: string,
    private readonly state: string,
  ) {}

  async read(pods: () => readonly PodOnDisk[]): Promise<DiskUsageInit> {
    await this.last;
    // A cached result that still counted an evicted pod's files would get a second pod evicted.
    const runningUids = new Set(pods().flatMap(({ isRunning, uid }) => (isRunning ? [uid] : [])));
    const hasFreed = this.walkedPodUids.some((uid) => !runningUids.has(uid));
    if (!this.last || hasFreed || this.clock.monotonicMs() >= this.staleAtMs) {
      this.walkedPodUids = [...runningUids];
      this.staleAtMs = Infinity;
      this.last = this.walk(pods());
    }
    return this.last;
  }

  private async walk(pods: readonly PodOnDisk[]): Promise<DiskUsageInit> {
    this.sliceStartMs = this.clock.monotonicMs();
    this.busyMs = 0;
    let { bytes, inodes } = await this.measure([this.disk], this.state);
    const files: FilesUsageInit[] = [];
    for (const pod of pods) {
      for (const { owner, folders } of pod.ownedFolders()) {
        const usage = await this.measure(folders);
        files.push({ podUid: pod.uid, ...owner, ...usage });
        bytes += usage.bytes;
        inodes += usage.inodes;
      }
    }
    const nowMs = this.clock.monotonicMs();
    const tookMs = this.busyMs + nowMs - this.sliceStartMs;
    this.staleAtMs = nowMs + Math.min(tookMs * CACHE_FACTOR, MAX_CACHE_MS);
    return { bytes, inodes, files };
  }

  private async measure(folders: readonly string[], leaveOut?: string): Promise<FolderUsage> {
    const walk = measure(folders, leaveOut);
    for (let step = walk.next(); ; step = walk.next()) {
      if (step.done) return step.value;
      const sliceMs = this.clock.monotonicMs() - this.sliceStartMs;
      if (sliceMs < SLICE_MS) continue;
      // Time beyond the slice is not counted: it was due to a busy host, or to one slow system call.
      this.busyMs += SLICE_MS;
      await this.clock.sleep(realMs(1));
      this.sliceStartMs = this.clock.monotonicMs();
    }
  }
}
