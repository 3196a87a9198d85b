// The format of a log file: a sequence of records, each with a time, a length, and the lines that were read at that
// time. Keeping those lines in one record means that writing has no cost per line.

const HEADER_BYTES = 12;
export const NEWLINE = 0x0a;

export interface LogRecord {
  readonly atMs: number;
  readonly text: Buffer;
}

export function encodeRecord({ atMs, text }: LogRecord): Buffer {
  const header = Buffer.allocUnsafe(HEADER_BYTES);
  header.writeDoubleBE(atMs, 0);
  header.writeUInt32BE(text.length, 8);
  return Buffer.concat([header, text]);
}

export function decodeRecords(bytes: Buffer): LogRecord[] {
  const records: LogRecord[] = [];
  for (let at = 0; at + HEADER_BYTES <= bytes.length;) {
    const end = at + HEADER_BYTES + bytes.readUInt32BE(at + 8);
    records.push({ atMs: bytes.readDoubleBE(at), text: bytes.subarray(at + HEADER_BYTES, end) });
    at = end;
  }
  return records;
}

/** The index of the last newline before `end`, or -1 if there is none. */
const newlineBefore = (text: Buffer, end: number): number =>
  end > 0 ? text.lastIndexOf(NEWLINE, end - 1) : -1;

/** The last `count` lines. A long line can span records, and the last may lack its newline. */
export function lastLines(records: readonly LogRecord[], count: number): LogRecord[] {
  if (count === 0) return [];
  let newlinesLeft = records.at(-1)?.text.at(-1) === NEWLINE ? count + 1 : count;
  for (const [index, { atMs, text }] of [...records.entries()].reverse()) {
    for (let at = newlineBefore(text, text.length); at >= 0; at = newlineBefore(text, at)) {
      newlinesLeft--;
      if (newlinesLeft > 0) continue;
      const rest = at + 1 < text.length ? [{ atMs, text: text.subarray(at + 1) }] : [];
      return [...rest, ...records.slice(index + 1)];
    }
  }
  return [...records];
}

/** Puts the time before each line that starts in this record, with the kubelet's nine decimals. */
export function withTimestamps({ atMs, text }: LogRecord, startsLine: boolean): Buffer {
  const stamp = `${new Date(atMs).toISOString().slice(0, -1)}000000Z `;
  const stamped = text.toString("latin1").replace(/\n(?!$)/g, `\n${stamp}`);
  return Buffer.from(startsLine ? stamp + stamped : stamped, "latin1");
}
