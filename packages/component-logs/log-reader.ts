import { closeSync, openSync, readSync } from "node:fs";
import { errnoOf } from "#base/errors";
import { parseEntry, type LogEntry } from "./entries.ts";

/** A longer line is split. */
const CHUNK_BYTES = 2 ** 20;
/** Enough of a file's start to hold a time, which tells it from the file that takes its place. */
const HEAD_BYTES = 128;
const NOTHING = Buffer.alloc(0);
const scratch = Buffer.allocUnsafe(CHUNK_BYTES);

/** The result is overwritten by the next call. */
function readAt(file: string, position: number, length: number): Buffer {
  let fd: number | undefined;
  try {
    fd = openSync(file, "r");
    return scratch.subarray(0, readSync(fd, scratch, 0, length, position));
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return NOTHING;
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

const headOf = (file: string): string => readAt(file, 0, HEAD_BYTES).toString("latin1");

/**
 * Reads one component's log from its oldest line, and goes on as it grows. A full log is copied
 * to `FILE.1` and emptied, so the reader knows its place by a file's first bytes, not by its name.
 */
export class LogReader {
  private head = "";
  private offset = 0;
  private lines: string[] = [];
  private next: LogEntry | undefined;
  private timeMs = 0;

  constructor(
    private readonly component: string,
    private readonly file: string,
  ) {}

  /** Undefined if there is no whole line yet. */
  peek(): LogEntry | undefined {
    if (this.next) return this.next;
    if (this.lines.length === 0) this.lines = this.readLines().reverse();
    const line = this.lines.pop();
    this.next = line === undefined ? undefined : parseEntry(this.component, line, this.timeMs);
    this.timeMs = this.next?.time ?? this.timeMs;
    return this.next;
  }

  advance(): void {
    this.next = undefined;
  }

  private readLines(): string[] {
    const older = `${this.file}.1`;
    for (;;) {
      const holdsPlace = (file: string): boolean => this.head !== "" && headOf(file).startsWith(this.head);
      const source =
        [this.file, older].find(holdsPlace) ?? [older, this.file].find((file) => this.begin(file));
      if (!source) return [];
      const chunk = readAt(source, this.offset, CHUNK_BYTES);
      const length = chunk.lastIndexOf("\n") + 1 || (chunk.length === CHUNK_BYTES ? CHUNK_BYTES : 0);
      const text = chunk.toString("utf8", 0, length);
      const head = headOf(source);
      // It was emptied as we read.
      if (!head.startsWith(this.head)) continue;
      this.head = head;
      this.offset += length;
      const lines = text.split("\n").filter(Boolean);
      if (lines.length > 0) return lines;
      if (length === 0 && (source === this.file || !this.begin(this.file))) return [];
    }
  }

  /** False, and stays where it is, if the file is empty. */
  private begin(file: string): boolean {
    const head = headOf(file);
    if (head) [this.head, this.offset] = [head, 0];
    return head !== "";
  }
}

/** What the readers hold now, in time order, up to the first entry that is not due. */
export function* mergeByTime(
  readers: Iterable<LogReader>,
  isDue = (_entry: LogEntry): boolean => true,
): Generator<LogEntry> {
  const open = new Set(readers);
  for (;;) {
    let first: { readonly reader: LogReader; readonly entry: LogEntry } | undefined;
    for (const reader of open) {
      const entry = reader.peek();
      if (!entry || !isDue(entry)) open.delete(reader);
      else if (!first || entry.time < first.entry.time) first = { reader, entry };
    }
    if (!first) return;
    first.reader.advance();
    yield first.entry;
  }
}
