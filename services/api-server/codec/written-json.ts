// Recovers JSON as it was written, since JSON.parse keeps only the last of a repeated key.
import { isJsonObject } from "#kube/json";
import { checkShape } from "./json.ts";
import { Members } from "./repeated-keys.ts";

const AFTER_KEY = /\s*:\s*/y;

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); ; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
}

/** Calls `visit` with the offsets of each key's text and of its value. The JSON must be valid. */
function forEachKey(text: string, visit: (keyAt: number, valueAt: number) => void): void {
  for (let opening = text.indexOf('"'); opening >= 0;) {
    const end = closingQuote(text, opening) + 1;
    AFTER_KEY.lastIndex = end;
    if (AFTER_KEY.test(text)) visit(opening + 1, AFTER_KEY.lastIndex);
    opening = text.indexOf('"', end);
  }
}

function countKeys(value: unknown): number {
  if (typeof value !== "object" || value === null) return 0;
  const inner: unknown[] = Object.values(value);
  return inner.reduce<number>((sum, each) => sum + countKeys(each), Array.isArray(value) ? 0 : inner.length);
}

/**
 * Returns the document with all its repeated keys, or undefined if there are none, which costs one quick pass.
 * `parsed` is the result of JSON.parse on the text.
 */
export function writtenJson(text: string, parsed: unknown): unknown {
  let keys = 0;
  forEachKey(text, () => keys++);
  if (keys === countKeys(parsed)) return undefined;

  // With its number in front, each key is unique, so JSON.parse keeps them all.
  const lines: number[] = [];
  let numbered = "";
  let copied = 0;
  let line = 1;
  let counted = 0;
  forEachKey(text, (keyAt, valueAt) => {
    for (; counted < valueAt; counted++) if (text[counted] === "\n") line++;
    numbered += `${text.slice(copied, keyAt)}${lines.length} `;
    lines.push(line);
    copied = keyAt;
  });
  const whole: unknown = JSON.parse(numbered + text.slice(copied));
  checkShape(whole);

  const restore = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(restore);
    if (!isJsonObject(value)) return value;
    return new Members(
      Object.entries(value).map(([key, inner]) => ({
        key: key.slice(key.indexOf(" ") + 1),
        line: lines[parseInt(key)] ?? 1,
        value: restore(inner),
      })),
    );
  };
  return restore(whole);
}
