// Keeps containers from filling the host's disk, which a node's `disk` may be larger than.
import { statfsSync } from "node:fs";

/** The share of the reserve that a container must have written in its life to be held responsible. */
const BLAMED_SHARE = 1 / 8;
/** With less than this many reserves free, a fast writer could use them up between two slow checks. */
const NEAR_RESERVES = 4;
const SLOW_CHECK_MS = 1000;

export interface DiskWriter {
  /** What it has written since it started, by any `write` call and to a disk. This is slow to read. */
  readonly processes: { writtenBytes(): Readonly<Record<"all" | "toDisk", number>> };
}

const TMPFS_MAGIC = 0x01021994;

/** Whether the disk is itself in memory, in which case the kernel counts no write as one to a disk. */
export const isInMemory = (folder: string): boolean => statfsSync(folder).type === TMPFS_MAGIC;

export function freeBytesAt(folder: string): number {
  try {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize;
  } catch {
    return Infinity;
  }
}

export class HostDiskGuard {
  private dueAtMs = 0;
  private lastFreeBytes = Infinity;
  private readonly written = new WeakMap<DiskWriter, number>();

  constructor(
    private readonly freeBytes: () => number,
    private readonly reserveBytes: number,
    private readonly counted: "all" | "toDisk",
  ) {}

  /** The heavy writers that go on writing while the host's free space is below the reserve and falling. */
  offenders<T extends DiskWriter>(writers: Iterable<T>, nowMs: number): T[] {
    if (nowMs < this.dueAtMs) return [];
    const freeBytes = this.freeBytes();
    const fallenBytes = this.lastFreeBytes - freeBytes;
    this.lastFreeBytes = freeBytes;
    this.dueAtMs =
      freeBytes < this.reserveBytes * NEAR_RESERVES && fallenBytes > 0 ? nowMs : nowMs + SLOW_CHECK_MS;
    if (freeBytes >= this.reserveBytes || fallenBytes <= 0) return [];
    return [...writers].filter((writer) => {
      const [before, now] = [
        this.written.get(writer) ?? Infinity,
        writer.processes.writtenBytes()[this.counted],
      ];
      this.written.set(writer, now);
      return now >= this.reserveBytes * BLAMED_SHARE && now - before >= fallenBytes / 2;
    });
  }
}
