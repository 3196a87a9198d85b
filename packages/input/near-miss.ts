// Whether a name is a mistyped form of another. This is stricter than a suggestion, since it decides a verdict.
import { distance } from "fastest-levenshtein";

/** Shorter words, such as `a` and `b`, are one edit from too many others. */
const MIN_WORD_LENGTH = 3;

/** Edits between two words, where one swap of neighbouring letters counts as one. */
function editsBetween(a: string, b: string): number {
  const swapped = (at: number): string => a.slice(0, at) + a.charAt(at + 1) + a.charAt(at) + a.slice(at + 2);
  return Math.min(distance(a, b), ...Array.from(a, (_, at) => 1 + distance(swapped(at), b)));
}

const wordsOf = (name: string): string[] => name.toLowerCase().split(/[-_.]/);

function isMistypedWord(a: string, b: string, maxEdits: number): boolean {
  if (Math.max(a.length, b.length) < MIN_WORD_LENGTH || Math.abs(a.length - b.length) > maxEdits)
    return false;
  // Words that differ only in a number, such as `shard1` and `shard2`, name different things.
  return a.replace(/\d/g, "") !== b.replace(/\d/g, "") && editsBetween(a, b) <= maxEdits;
}

/** Names are compared word by word, so that a shared prefix does not make `shop-a` and `shop-b` near. */
export function isNearMiss(written: string, name: string, maxEdits = 1): boolean {
  if (written === name) return false;
  const writtenWords = wordsOf(written);
  const nameWords = wordsOf(name);
  if (writtenWords.join("") === nameWords.join("")) return true;
  const [only, second] = writtenWords.flatMap((word, at) => (word === nameWords[at] ? [] : [{ word, at }]));
  if (!only || second || writtenWords.length !== nameWords.length) return false;
  return isMistypedWord(only.word, nameWords[only.at] ?? "", maxEdits);
}

/** The name that was mistyped. Undefined if `written` is one of the names, or is far from them all. */
export function nearMissOf(written: string, names: readonly string[], maxEdits = 1): string | undefined {
  if (names.includes(written)) return undefined;
  const distanceTo = (name: string): number => distance(written.toLowerCase(), name.toLowerCase());
  return names
    .filter((name) => isNearMiss(written, name, maxEdits))
    .sort((a, b) => distanceTo(a) - distanceTo(b))[0];
}

/**
 * Like `nearMissOf`, for Kubernetes' own words, such as event reasons. Those are far apart, so a long word may have two
 * typos.
 */
export const misspellingOf = (written: string, words: readonly string[]): string | undefined =>
  nearMissOf(written, words, written.length >= 8 ? 2 : 1);
