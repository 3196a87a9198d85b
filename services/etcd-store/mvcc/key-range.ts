import { asBuffer } from "#transport/rpc";

/** Converts a key to a string with one character for each byte, so that strings compare as the bytes do. */
export const keyOf = (bytes: Uint8Array): string => asBuffer(bytes).toString("latin1");
export const bytesOf = (key: string): Buffer => Buffer.from(key, "latin1");

/** The keys from `start` up to, but not including, `end`. */
export interface KeyRange {
  readonly start: string;
  readonly end: string;
}

/** Sorts after every key, since no byte becomes this character. */
const PAST_ALL_KEYS = "\u0100";

/** Returns a request's range. In etcd's API no end means one key, and a zero byte means no upper bound. */
export function rangeOf(request: { readonly key: Uint8Array; readonly rangeEnd: Uint8Array }): KeyRange {
  const start = keyOf(request.key);
  const end = keyOf(request.rangeEnd);
  if (end === "") return { start, end: `${start}\0` };
  return { start, end: end === "\0" ? PAST_ALL_KEYS : end };
}

export const isOneKey = ({ start, end }: KeyRange): boolean =>
  end.length === start.length + 1 && end === `${start}\0`;

export const contains = ({ start, end }: KeyRange, key: string): boolean => key >= start && key < end;
