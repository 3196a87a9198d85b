// The part of JSONPath that printer columns use: keys, indexes, `*` and filters that compare.
import { isJsonObject, type JsonObject } from "#kube/json";
import { ownValue, setOwn } from "../codec/json.ts";

type Step = (value: unknown) => unknown[];

const KEY = /^\.((?:\\.|[^.[\\])+)|^\['([^']*)'\]/;
const INDEX = /^\[(-?\d+)(?::-?\d*)?\]/;
const EVERY = /^\[[*:]\]|^\.\*/;
const FILTER = /^\[\?\( ?@([^=! ()]+) ?(?:(==|!=) ?("[^"]*"|'[^']*'|[^ ()]+) ?)?\)\]/;
const MAX_PATH_CHARACTERS = 1024;

const itemsOf: Step = (value) => (isJsonObject(value) || Array.isArray(value) ? Object.values(value) : []);

function filterStep([, path = "", operator, literal = ""]: RegExpExecArray): Step {
  const read = compilePath(path);
  const wanted = literal.replace(/^["'](.*)["']$/, "$1");
  const passes = (found: unknown): boolean => {
    if (found === undefined) return false;
    if (!operator) return true;
    const isEqual = (typeof found === "string" ? found : JSON.stringify(found)) === wanted;
    return operator === "==" ? isEqual : !isEqual;
  };
  return (value) => itemsOf(value).filter((item) => passes(read(item)));
}

const STEPS: readonly (readonly [RegExp, (match: RegExpExecArray) => Step])[] = [
  [EVERY, () => itemsOf],
  [FILTER, filterStep],
  [
    INDEX,
    ([, index]) =>
      (value) =>
        Array.isArray(value) ? [value.at(Number(index)) as unknown] : [],
  ],
  [
    KEY,
    ([, plain, quoted]) => {
      const key = (plain ?? quoted ?? "").replaceAll(/\\(.)/g, "$1");
      return (value) => (isJsonObject(value) ? [ownValue(value, key)] : []);
    },
  ],
];

function firstStep(path: string): { readonly step: Step; readonly length: number } | undefined {
  for (const [syntax, make] of STEPS) {
    const match = syntax.exec(path);
    if (match) return { step: make(match), length: match[0].length };
  }
  return undefined;
}

/** Compiles a path into a function that returns its first match. A path that is not understood matches nothing. */
export function compilePath(path: string): (document: unknown) => unknown {
  const steps: Step[] = [];
  for (let rest = path; rest;) {
    const first = rest.length <= MAX_PATH_CHARACTERS ? firstStep(rest) : undefined;
    if (!first) return () => undefined;
    steps.push(first.step);
    rest = rest.slice(first.length);
  }
  return (document) =>
    steps.reduce((values, step) => values.flatMap(step), [document]).find((value) => value !== undefined);
}

/** Sets the value at a path of plain keys, such as `.spec.replicas`. */
export function setAtPath(document: JsonObject, path: string, value: unknown): void {
  const keys = path.split(".").slice(1);
  const last = keys.pop() ?? "";
  let parent = document;
  for (const key of keys) {
    if (!isJsonObject(ownValue(parent, key))) setOwn(parent, key, {});
    parent = parent[key] as JsonObject;
  }
  setOwn(parent, last, value);
}
