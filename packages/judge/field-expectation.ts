// Judges a `field` expectation.
import { compareQuantities } from "#kube/quantity";
import { HIDDEN } from "#record/redaction/redactor";
import { fromBase64 } from "#record/redaction/sensitive-values";
import type { Expectation } from "./expectations.ts";
import { fieldAt, parseFieldPath } from "./field-path.ts";
import type { Evaluation, JudgeInput } from "./measurement.ts";
import { MISSING } from "./object-expectations.ts";

type Wanted = Extract<Expectation, { type: "field" }>;

const MAX_OBSERVED_LENGTH = 300;

/** Compares two numbers or quantities by amount. NaN if either is something else. */
function compareAmounts(value: string, bound: string | number | boolean): number {
  try {
    return compareQuantities(value, String(bound));
  } catch {
    return NaN;
  }
}

/** The text of the field, as an expectation compares it. Undefined if it is unset. */
function fieldTextOf(object: unknown, path: string): string | undefined {
  const value = fieldAt(object, path) ?? undefined;
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** Describes how a value differs from the wanted one, without showing either. */
function mismatchOf(text: string, { equals, contains, atLeast, atMost, exists }: Wanted): string {
  if (exists === false) return "it is set";
  if (text === "") return "it is empty";
  if (compareAmounts(text, atLeast ?? "") < 0) return "a lower value";
  if (compareAmounts(text, atMost ?? "") > 0) return "a higher value";
  if ((equals ?? contains) === undefined) return "a value that is not a number";
  const wanted = String(equals ?? contains);
  const decoded = fromBase64(text) ?? "";
  if (equals === undefined ? decoded.includes(wanted) : decoded.trim() === wanted.trim())
    return "the wanted value in base64, as a Secret's data has it; the drill gives it as plain text";
  if (equals === undefined) return "a value that does not contain it";
  const pairs = [[text, wanted], ...(decoded ? [[decoded, fromBase64(wanted) ?? ""]] : [])];
  if (pairs.some(([a = "", b = ""]) => a.trim() === b.trim()))
    return "the same value but for white space at its ends, such as a final newline";
  if (pairs.some(([a = "", b = ""]) => a.toLowerCase() === b.toLowerCase()))
    return "the same value in another case";
  return "another value";
}

/** The value that an unset field stands for. Kubernetes omits a count that is zero, and a flag that is false. */
function zeroValueOf({ path, equals }: Wanted): string {
  if (/(replicas|number\w+|active|succeeded|failed)$/i.test(path)) return "0";
  return equals === false ? "false" : "";
}

export function evaluateField(wanted: Wanted, { object, redact = (text) => text }: JudgeInput): Evaluation {
  const { of, path, equals, contains, atLeast, atMost, exists, show } = wanted;
  const text = fieldTextOf(object, path);
  const compared = text ?? zeroValueOf(wanted);
  const shown = (value: unknown): string => (show === false ? HIDDEN : redact(String(value)));
  const tests: [given: unknown, words: string, passes: boolean][] = [
    [exists, exists ? "is set" : "is unset", (text !== undefined) === exists],
    // YAML reads an unquoted True, a condition's status, as a boolean.
    [
      equals,
      `is ${shown(equals)}`,
      (typeof equals === "boolean" ? compared.toLowerCase() : compared) === String(equals) ||
        compareAmounts(compared, equals ?? "") === 0,
    ],
    [contains, `contains ${JSON.stringify(shown(contains))}`, compared.includes(contains ?? "")],
    [atLeast, `is at least ${shown(atLeast)}`, compareAmounts(compared, atLeast ?? "") >= 0],
    [atMost, `is at most ${shown(atMost)}`, compareAmounts(compared, atMost ?? "") <= 0],
  ];
  const asked = tests.filter(([given]) => given !== undefined);
  const holds = object !== undefined && asked.every(([, , passes]) => passes);
  const observedOf = (): string => {
    if (object === undefined) return MISSING;
    if (text === undefined) {
      const isWriteOnly = !holds && show !== undefined && parseFieldPath(path)[0] === "stringData";
      return isWriteOnly ? "unset, as the API server moves stringData into data" : "unset";
    }
    if (show === false) return holds ? "as expected" : mismatchOf(text, wanted);
    return redact(text).slice(0, MAX_OBSERVED_LENGTH);
  };
  const expected = `${path} of ${of} ${asked.map(([, words]) => words).join(" and ")}`;
  return { expected, observed: observedOf(), holds };
}
