import { sum } from "#base/collections";
import type { ProcessInfo, ProcessTable } from "./process-table.ts";

type Readings = ReadonlyMap<number, Pick<ProcessInfo, "memoryBytes" | "sharedBytes" | "faults">>;

const PAGE_BYTES = 4096;
/** Up to this many processes are measured whenever that is asked for. */
const CHEAP_PROCESS_COUNT = 32;
/** How many processes have their mappings listed: those with the most shared memory. The last stands for the rest. */
const LISTED_PROCESS_COUNT = 6;

/**
 * The least time between two measurements, for each process. Measuring one takes about half a millisecond, and holds
 * up the enforcement of every limit on the node.
 */
const PAUSE_MS = { "to-enforce": 2, "to-report": 10 };

/** An estimate is replaced by a measurement once the samples have moved this far, but at most this often. */
const ESTIMATE = { driftBytes: 4 * 2 ** 20, pauseMs: 1000 };

export type MeasuringPurpose = keyof typeof PAUSE_MS;

/**
 * Measures the anonymous and shared memory of one container's processes. A sample counts a page once for each process
 * that has it, so it gives only an upper bound. The exact figure is slow to read, and tightens later bounds.
 */
export class MemoryMeter {
  /** A figure that the memory is not above. */
  boundBytes = 0;
  private readings: Readings = new Map();
  private exact?: { readonly bytes: number; readonly sampledBytes: number; readonly atMs: number };
  private sampledBytes = 0;
  /** The most that the processes can have gained since the exact figure was read. */
  private gainedBytes = 0;
  /** The fixed segments at the last measurement, and the most of them that was ever seen mapped. */
  private segments = { ids: [] as readonly string[], bytes: 0 };

  constructor(private readonly table: Pick<ProcessTable, "proportionalMemory" | "sharedSegments">) {}

  /** What the last measurement found beyond the sample before it, because the processes grew between the two. */
  get unsampledBytes(): number {
    return this.exact?.sampledBytes === this.sampledBytes
      ? Math.max(0, this.exact.bytes - this.sampledBytes)
      : 0;
  }

  update(readings: Readings): void {
    let sampledBytes = 0;
    for (const [pid, { memoryBytes, sharedBytes, faults }] of readings) {
      const before = this.readings.get(pid);
      const bytes = memoryBytes + sharedBytes;
      sampledBytes += bytes;
      // A page that is copied on a write shows only as a fault, and a huge page only as growth.
      this.gainedBytes += before
        ? Math.max(0, bytes - before.memoryBytes - before.sharedBytes, (faults - before.faults) * PAGE_BYTES)
        : bytes;
    }
    this.readings = readings;
    this.sampledBytes = sampledBytes;
    this.boundBytes = Math.min(
      sampledBytes + this.segments.bytes,
      (this.exact?.bytes ?? Infinity) + this.gainedBytes,
    );
  }

  /** The memory, with each page counted once. With many processes the figure may be a little out of date. */
  measure(purpose: MeasuringPurpose, nowMs: number): number {
    const { size } = this.readings;
    const isDue =
      size <= CHEAP_PROCESS_COUNT || nowMs - (this.exact?.atMs ?? -Infinity) >= size * PAUSE_MS[purpose];
    if (this.exact && !isDue) return Math.min(this.exact.bytes, this.boundBytes);
    this.exact = { bytes: this.readExactly(), sampledBytes: this.sampledBytes, atMs: nowMs };
    this.gainedBytes = 0;
    this.boundBytes = this.exact.bytes;
    return this.exact.bytes;
  }

  /** A figure that is good enough to show, and is usually free: the last exact one, moved as the samples have since. */
  estimate(nowMs: number): number {
    const { bytes = 0, sampledBytes = 0, atMs = -Infinity } = this.exact ?? {};
    const driftBytes = this.sampledBytes - sampledBytes;
    if (Math.abs(driftBytes) > ESTIMATE.driftBytes && nowMs - atMs >= ESTIMATE.pauseMs)
      return this.measure("to-report", nowMs);
    return Math.min(this.boundBytes, Math.max(0, bytes + driftBytes));
  }

  private readExactly(): number {
    const { proportionalMemory } = this.table;
    const parts = [...this.readings].map(([pid, sampled]) => {
      const isAlone = this.readings.size === 1 && sampled.sharedBytes === 0;
      if (isAlone || !proportionalMemory || sampled.memoryBytes === 0) return { pid, ...sampled };
      // A process that has ended since the sample has left its pages to the others.
      return { pid, memoryBytes: 0, sharedBytes: 0, ...proportionalMemory(pid) };
    });
    return sum(parts, ({ memoryBytes }) => memoryBytes) + this.segmentBytes(parts);
  }

  /** The part of the mapped shared memory that is not files. Those are counted by their folders, or are page cache. */
  private segmentBytes(parts: readonly Pick<ProcessInfo, "pid" | "sharedBytes">[]): number {
    const sharing = parts
      .filter(({ sharedBytes }) => sharedBytes > 0)
      .sort((a, b) => b.sharedBytes - a.sharedBytes);
    // A parent that maps a segment for its children may never touch it.
    const candidates = sharing.length === 0 && this.segments.bytes > 0 ? parts : sharing;
    const listed = candidates.slice(0, LISTED_PROCESS_COUNT);
    const unlistedBytes = sum(sharing.slice(LISTED_PROCESS_COUNT), ({ sharedBytes }) => sharedBytes);
    const segments = listed.flatMap(({ pid, sharedBytes }, at) => {
      const own = this.table.sharedSegments?.(pid) ?? [];
      const ownBytes = Math.max(
        1,
        sharedBytes,
        sum(own, ({ bytes }) => bytes),
      );
      const weight = at === listed.length - 1 ? 1 + unlistedBytes / ownBytes : 1;
      return own.map((segment) => ({ ...segment, bytes: Math.round(segment.bytes * weight) }));
    });
    const mappedOf = (some: typeof segments): number => sum(some, ({ bytes }) => bytes);

    // The pages that an ended process touched stay in the segment, though no process has them mapped.
    const fixed = segments.filter(({ isFixed }) => isFixed);
    const ids = fixed.map(({ id }) => id);
    const keptBytes = this.segments.ids.every((id) => ids.includes(id)) ? this.segments.bytes : 0;
    this.segments = { ids, bytes: Math.max(keptBytes, mappedOf(fixed)) };
    return this.segments.bytes + mappedOf(segments.filter(({ isFixed }) => !isFixed));
  }
}
