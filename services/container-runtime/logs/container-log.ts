import { EventEmitter, once } from "node:events";
import { closeSync, ftruncateSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import type { Readable } from "node:stream";
import type { ComponentDeps } from "#base/component-deps";
import { realMs } from "#base/time";
import { decodeRecords, encodeRecord, NEWLINE, type LogRecord } from "./records.ts";

/**
 * The kubelet's default `containerLogMaxSize` (pkg/kubelet/apis/config/v1beta1/defaults.go). One rotated file is
 * kept.
 */
const ROTATE_BYTES = 10 * 2 ** 20;
/** The fastest that a container may write. Beyond this rate it blocks, as it would on a slow disk. */
const BYTES_PER_SECOND = 8 * 2 ** 20;
const MAX_PAUSE_MS = 100;
/** A longer line is stored in parts, without waiting for its end. */
const MAX_LINE_BYTES = 16 * 2 ** 10;

interface LogFile {
  readonly path: string;
  /** The position of the file's first byte. Positions count the bytes of every file that the log has had. */
  readonly start: number;
  size: number;
}

/** A container's log on the node's disk, with rotation. */
export class ContainerLog {
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private current: LogFile;
  private previous?: LogFile;
  private fd?: number;
  private unfinished: Buffer = Buffer.alloc(0);
  private busyUntilMs = 0;

  constructor(
    private readonly deps: ComponentDeps,
    private readonly prefix: string,
    private readonly rotateBytes = ROTATE_BYTES,
  ) {
    this.current = this.openFile(0);
  }

  get isClosed(): boolean {
    return this.fd === undefined;
  }

  get end(): number {
    return this.current.start + this.current.size;
  }

  collect(output: Readable): void {
    const { clock } = this.deps;
    output.on("data", (data: Buffer) => {
      this.write(data);
      const nowMs = clock.monotonicMs();
      this.busyUntilMs = Math.max(this.busyUntilMs, nowMs) + (data.length / BYTES_PER_SECOND) * 1000;
      if (this.busyUntilMs - nowMs < MAX_PAUSE_MS) return;
      output.pause();
      clock.after(realMs(MAX_PAUSE_MS), () => output.resume());
    });
  }

  write(data: Buffer): void {
    const text = this.unfinished.length > 0 ? Buffer.concat([this.unfinished, data]) : data;
    const lineEnd = text.lastIndexOf(NEWLINE) + 1;
    const cut = text.length - lineEnd >= MAX_LINE_BYTES ? text.length : lineEnd;
    this.unfinished = Buffer.from(text.subarray(cut));
    this.append(text.subarray(0, cut));
  }

  close(): void {
    this.append(this.unfinished);
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.changes.emit("change");
  }

  /** Reads the records from a position to `end`, except those that rotation has dropped. */
  readFrom(position: number): LogRecord[] {
    return [this.previous, this.current].flatMap((file) => {
      const skip = Math.max(0, position - (file?.start ?? 0));
      if (!file || skip >= file.size) return [];
      const bytes = Buffer.allocUnsafe(file.size - skip);
      const fd = openSync(file.path, "r");
      try {
        return decodeRecords(bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, skip)));
      } finally {
        closeSync(fd);
      }
    });
  }

  /** Resolves when the log grows or is closed. */
  async changed(signal: AbortSignal): Promise<void> {
    await once(this.changes, "change", { signal });
  }

  private append(text: Buffer): void {
    if (text.length === 0 || this.fd === undefined) return;
    const record = encodeRecord({ atMs: this.deps.clock.now().epochMs, text });
    try {
      if (this.current.size >= this.rotateBytes) this.rotate(this.fd);
      const written = writeSync(this.fd, record, 0, record.length, this.current.size);
      if (written === record.length) this.current.size += written;
      else ftruncateSync(this.fd, this.current.size);
    } catch (error) {
      // On a full disk these lines are lost, and the runtime carries on.
      this.deps.log.debug({ err: error }, "could not write a container's log");
    }
    this.changes.emit("change");
  }

  private rotate(fd: number): void {
    const next = this.openFile(this.end);
    closeSync(fd);
    if (this.previous) rmSync(this.previous.path, { force: true });
    this.previous = this.current;
    this.current = next;
  }

  private openFile(start: number): LogFile {
    const path = `${this.prefix}.${start}`;
    this.fd = openSync(path, "w");
    return { path, start, size: 0 };
  }
}
