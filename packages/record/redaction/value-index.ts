// Finds any of many values in a text, in one pass.

/**
 * A value of this length is matched anywhere. A shorter one would be part of other words, so it must be a whole word.
 */
export const LONG_VALUE_LENGTH = 6;
/** Events and errors cut long messages, so this much of a value at the end of a text counts as the value. */
const MIN_CUT_LENGTH = 16;

export interface Match<T> {
  readonly from: number;
  readonly to: number;
  readonly entry: T;
}

const WORD_CHARACTER = /[\p{L}\p{N}]/u;

const isInsideWord = (text: string, at: number): boolean =>
  WORD_CHARACTER.test(text.charAt(at - 1)) && WORD_CHARACTER.test(text.charAt(at));

/** Whether the text holds the value other than as part of a longer word. */
export function holdsWord(text: string, value: string): boolean {
  for (let at = text.indexOf(value); at >= 0 && value !== ""; at = text.indexOf(value, at + 1)) {
    if (!isInsideWord(text, at) && !isInsideWord(text, at + value.length)) return true;
  }
  return false;
}

/** The end of the value if it occurs at `from`, whole or cut off by the end of the text. */
function endOf(value: string, text: string, from: number): number | undefined {
  if (text.startsWith(value, from)) {
    const to = from + value.length;
    return value.length < LONG_VALUE_LENGTH && isInsideWord(text, to) ? undefined : to;
  }
  if (text.length - from > value.length + "...".length) return undefined;
  const rest = text.slice(from).replace(/(\.\.\.|…)$/, "");
  return rest.length >= MIN_CUT_LENGTH && value.startsWith(rest) ? from + rest.length : undefined;
}

export class ValueIndex<T extends { readonly value: string }> {
  private readonly byPrefix = new Map<string, T[]>();

  add(entry: T): void {
    const prefix = entry.value.slice(0, LONG_VALUE_LENGTH);
    const entries = this.byPrefix.get(prefix);
    if (entries) entries.push(entry);
    else this.byPrefix.set(prefix, [entry]);
  }

  /** Yields every match, including those that overlap a match of another value. */
  *matchesIn(text: string): Generator<Match<T>> {
    if (this.byPrefix.size === 0) return;
    // A value that repeats itself, such as a run of zeros, would be compared anew at each of its characters.
    const ends = new Map<T, number>();
    for (let from = 0; from < text.length; from++) {
      const shortest = isInsideWord(text, from) ? LONG_VALUE_LENGTH : 1;
      for (let length = Math.min(LONG_VALUE_LENGTH, text.length - from); length >= shortest; length--) {
        for (const entry of this.byPrefix.get(text.slice(from, from + length)) ?? []) {
          const to = from < (ends.get(entry) ?? 0) ? undefined : endOf(entry.value, text, from);
          if (to === undefined) continue;
          ends.set(entry, to);
          yield { from, to, entry };
        }
      }
    }
  }
}
