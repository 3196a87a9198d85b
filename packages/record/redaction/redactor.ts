// Keeps Secrets, `--set` values and a load's credentials out of the text of reports, which people upload from CI.
import { createHash } from "node:crypto";
import { UserError } from "#base/errors";
import { isExpected } from "#kube/api-error";
import { containersIn, podSpecIn, textAt } from "#kube/loose-json";
import type { Load } from "#load/plan";
import {
  encodingsOf,
  queryOf,
  valuesOfRequest,
  valuesOfSecret,
  type NamedValue,
} from "./sensitive-values.ts";
import { holdsWord, LONG_VALUE_LENGTH, ValueIndex } from "./value-index.ts";

export const HIDDEN = "[hidden]";
const SECRET_MASK = "[a Secret's value]";

/**
 * Who wrote a text decides how much is hidden in it, since a short value may also be an ordinary word. Each kind
 * loses all that those before it do.
 *
 * - `name`: the name of an object, by which one part of a record refers to another.
 * - `sentence`: kubedrill's own words.
 * - `quote`: a message of the cluster or of a program, which may repeat any value.
 * - `log`: a container's log, where a Secret's value is hidden even if an object has it as its name.
 */
const TEXT_KINDS = ["name", "sentence", "quote", "log"] as const;
export type TextKind = (typeof TEXT_KINDS)[number];

interface HiddenValue {
  readonly value: string;
  readonly mask: string;
  /** The first kind of text in which it is hidden. */
  readonly from: TextKind;
  /** If given, it is hidden only after this name and `=` or `:`. */
  readonly afterName?: string;
  /** If given, it is hidden only between these two texts. */
  readonly between?: readonly [before: string, after: string];
}

interface Span {
  readonly from: number;
  readonly to: number;
  readonly mask: string;
}

/** So frequent in any text that hiding each would garble it. */
const COMMON_VALUE = /^(.{1,2}|[\d.-]{3}|true|false)$/is;
/** May be one of kubedrill's own words, such as `timeout`. */
const PLAIN_WORD = /^[a-z]{1,12}$/;
/** Of an object, a container or an image. Any other text in that place is only quoted, by the API server's refusal. */
const VALID_NAME = /^[a-z0-9][a-z0-9./:@_-]*$/;
/** How much of the text on each side of a variable identifies that use of it. */
const [MIN_CONTEXT_LENGTH, MAX_CONTEXT_LENGTH] = [3, 12];
const QUERY = /(?<=\?)(?<=\/[^\s?]{0,2000}\?)[^\s"]*[^\s"'\\:;,.)]/g;
const USER_INFO = /(?<=:\/\/)[^\s/"]{1,2000}(?=@)/g;
const MASKS = /\[hidden\]|\[a Secret's value\]|\$\{\w+\}/g;
const QUOTED = /"(?:[^"\\]|\\.)*"?/g;

const spansOf = (text: string, pattern: RegExp): Span[] =>
  [...text.matchAll(pattern)].map(({ index, 0: { length } }) => ({
    from: index,
    to: index + length,
    mask: HIDDEN,
  }));

const isWithin = (spans: readonly Span[], { from, to }: Omit<Span, "mask">): boolean =>
  spans.some((span) => span.from <= from && to <= span.to);

function fitsContext({ afterName, between }: HiddenValue, text: string, from: number, to: number): boolean {
  if (between) return text.endsWith(between[0], from) && text.startsWith(between[1], to);
  if (afterName === undefined) return true;
  const before = text.slice(Math.max(0, from - afterName.length - 8), from);
  const [, name = ""] = /^(.*?)["']?\s*[=:]\s*["']?$/s.exec(before) ?? [];
  return name.toLowerCase().endsWith(afterName.toLowerCase());
}

/** Spans that overlap get one mask, that of the first and longest. */
function masked(text: string, spans: Span[]): string {
  let [result, end] = ["", 0];
  for (const { from, to, mask } of spans.sort((a, b) => a.from - b.from || b.to - a.to)) {
    if (from >= end) result += text.slice(end, from) + mask;
    end = Math.max(end, to);
  }
  return result + text.slice(end);
}

/** Learns what to hide while a drill is read and run, and forgets nothing, so a Secret's old values stay hidden. */
export class Redactor {
  private readonly index = new ValueIndex<HiddenValue>();
  private readonly added = new Set<string>();
  private readonly shown = new Set<string>();
  /** The names of objects, containers and images, and the texts that are shown. */
  private readonly publicTexts = new Set<string>();

  /** Its mask is `${name}`. */
  hideVariable({ name, value }: NamedValue): void {
    this.hide({ name, value }, `\${${name}}`, "name");
  }

  /** A short value is hidden in sentences only where the text that the drill wrote around it is there too. */
  hideUseOfVariable({ name, value }: NamedValue, before: string, after: string): void {
    const between = [before.slice(-MAX_CONTEXT_LENGTH), after.slice(0, MAX_CONTEXT_LENGTH)] as const;
    if (value.length < LONG_VALUE_LENGTH && between.join("").trim().length >= MIN_CONTEXT_LENGTH)
      this.add({ value, mask: `\${${name}}`, from: "sentence", between });
  }

  /** Takes a Secret, or a patch to one. */
  hideSecret(secret: unknown): void {
    for (const each of valuesOfSecret(secret))
      this.hide(each, SECRET_MASK, PLAIN_WORD.test(each.value.trim()) ? "quote" : "sentence");
  }

  hideRequest(request: Pick<Load, "path" | "headers" | "body">): void {
    this.add({ value: queryOf(request.path), mask: HIDDEN, from: "name", between: ["?", ""] });
    for (const each of valuesOfRequest(request)) this.hide(each, HIDDEN, "quote");
  }

  /** Takes any object of the manifests. A report names them all, so a Secret cannot hide a word such as `postgres`. */
  noteObject(kind: string, object: unknown): void {
    if (kind === "Secret") this.hideSecret(object);
    const names = [
      ...["metadata.name", "metadata.namespace"].map((path) => textAt(object, path)),
      ...containersIn(podSpecIn(kind, object)).flatMap((each) => [
        textAt(each, "name"),
        textAt(each, "image"),
      ]),
    ];
    for (const name of names) if (name && VALID_NAME.test(name)) this.publicTexts.add(name);
  }

  /** The drill marks it as fit to show. */
  show(value: string): void {
    this.shown.add(value.trim());
    this.publicTexts.add(value);
  }

  redact(text: string, kind: TextKind): string {
    const urlParts = [...spansOf(text, QUERY), ...spansOf(text, USER_INFO)].filter(
      ({ from, to }) => !this.shown.has(text.slice(from, to)),
    );
    const matches = [...this.index.matchesIn(text)];
    if (matches.length === 0) return masked(text, urlParts);
    const [masks, quotes] = [spansOf(text, MASKS), kind === "sentence" ? spansOf(text, QUOTED) : []];
    const values = matches.filter(
      (match) =>
        !isWithin(masks, match) &&
        fitsContext(match.entry, text, match.from, match.to) &&
        this.isHidden(match.entry, isWithin(quotes, match) ? "quote" : kind),
    );
    return masked(text, [
      ...values.map(({ from, to, entry }) => ({ from, to, mask: entry.mask })),
      ...urlParts,
    ]);
  }

  /** The error to throw in place of one that the user would see. */
  redactError(error: unknown): unknown {
    if (!isExpected(error)) return error;
    const message = this.redact(error.message, "quote");
    return message === error.message ? error : new UserError(message);
  }

  /** Runs something that reads input, whose refusals may quote it. */
  redactingErrors<T>(read: () => T): T {
    try {
      return read();
    } catch (error) {
      throw this.redactError(error);
    }
  }

  private isHidden({ value, mask, from }: HiddenValue, kind: TextKind): boolean {
    if (TEXT_KINDS.indexOf(kind) < TEXT_KINDS.indexOf(from) || this.shown.has(value)) return false;
    const isVariable = mask !== HIDDEN && mask !== SECRET_MASK;
    return isVariable || kind === "log" || ![...this.publicTexts].some((text) => holdsWord(text, value));
  }

  /** `from` holds for a long value. A short one is hidden only in quotes and logs. */
  private hide({ name, value: whole }: NamedValue, mask: string, from: TextKind): void {
    const trimmed = whole.trim();
    const isCommon = COMMON_VALUE.test(trimmed);
    const encodings = isCommon ? [] : [...encodingsOf(trimmed), ...encodingsOf(whole)];
    for (const value of new Set([trimmed, ...encodings])) {
      const afterName = isCommon ? name : undefined;
      this.add({ value, mask, from: value.length < LONG_VALUE_LENGTH ? "quote" : from, afterName });
    }
  }

  private add(entry: HiddenValue): void {
    // A Secret may hold 1 MiB, so its values are not kept twice.
    const key = createHash("sha256").update(JSON.stringify(entry)).digest("base64");
    if (entry.value === "" || this.added.has(key)) return;
    this.added.add(key);
    this.index.add(entry);
  }
}
