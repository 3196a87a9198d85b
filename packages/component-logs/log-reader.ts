import { closeSync, openSync, readSync } from "node:fs";
import { errnoOf } from "#base/errors";
import { parseEntry, type LogEntry } from "./entries.ts";

/** The size of one read. A longer line is split. */
const CHUNK_BYTES = 2 ** 20;
/** How much of a file's start identifies it. This holds a timestamp, which differs in the file that replaces it. */
const HEAD_BYTES = 128;
const EMPTY = Buffer.alloc(0);
const scratch = Buffer.allocUnsafe(CHUNK_BYTES);

/** Reads into a shared buffer, so the next call overwrites the result. */
function readAt(file: string, position: number, length: number): Buffer {
  let fd: number | undefined;
  try {
    fd = openSync(file, "r");
    return scratch.subarray(0, readSync(fd, scratch, 0, length, position));
  } catch (error) {
    if (errnoOf(error) === "ENOENT") return EMPTY;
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

  /** The next entry, without advancing. Undefined if there is no whole line yet. */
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
      const isCurrent = (file: string): boolean => this.head !== "" && headOf(file).startsWith(this.head);
      const source =
        [this.file, older].find(isCurrent) ?? [older, this.file].find((file) => this.switchTo(file));
      if (!source) return [];
      const chunk = readAt(source, this.offset, CHUNK_BYTES);
      const length = chunk.lastIndexOf("\n") + 1 || (chunk.length === CHUNK_BYTES ? CHUNK_BYTES : 0);
      const text = chunk.toString("utf8", 0, length);
      const head = headOf(source);
      // The file was rotated during the read.
      if (!head.startsWith(this.head)) continue;
      this.head = head;
      this.offset += length;
      const lines = text.split("\n").filter(Boolean);
      if (lines.length > 0) return lines;
      if (length === 0 && (source === this.file || !this.switchTo(this.file))) return [];
    }
  }

  /** Moves to the start of a file. Gives false, and stays where it is, if the file is empty. */
  private switchTo(file: string): boolean {
    const head = headOf(file);
    if (head === "") return false;
    this.head = head;
    this.offset = 0;
    return true;
  }
}

/** Yields the readers' entries in time order, up to each reader's first entry that is not due. */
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
