// Sets of fields, kept in the form that `managedFields` shows, so that a write need not parse them.
import { isJsonObject } from "#kube/json";

/**
 * A set of fields, as a tree. A key is a step: `f:NAME` into an object, `k:KEYS` or `v:VALUE` into a list. A node is
 * itself in the set if it is empty or has the key `.`. Undefined is the empty set.
 */
export interface FieldSet {
  readonly [step: string]: FieldSet | undefined;
}

export type Children = Record<string, FieldSet>;

const SELF = ".";
export const LEAF: FieldSet = Object.freeze({});

const stepsOf = (set: FieldSet = LEAF): string[] => Object.keys(set).filter((step) => step !== SELF);

export const hasSelf = (set: FieldSet | undefined): boolean =>
  set !== undefined && (SELF in set || Object.keys(set).length === 0);

export function fieldSetOf(self: boolean, children: Children): FieldSet | undefined {
  if (Object.keys(children).length === 0) return self ? LEAF : undefined;
  return self ? { [SELF]: LEAF, ...children } : children;
}

type Operation = (a: FieldSet | undefined, b: FieldSet | undefined) => FieldSet | undefined;

function combine(
  a: FieldSet,
  b: FieldSet,
  self: boolean,
  steps: Iterable<string>,
  operation: Operation,
): FieldSet | undefined {
  const children: Children = {};
  for (const step of steps) {
    const child = operation(a[step], b[step]);
    if (child) children[step] = child;
  }
  return fieldSetOf(self, children);
}

export const union: Operation = (a, b) =>
  a && b
    ? combine(a, b, hasSelf(a) || hasSelf(b), [...new Set([...stepsOf(a), ...stepsOf(b)])].sort(), union)
    : (a ?? b);

export const without: Operation = (a, b) =>
  a && b ? combine(a, b, hasSelf(a) && !hasSelf(b), stepsOf(a), without) : a;

export const common: Operation = (a, b) =>
  a && b && combine(a, b, hasSelf(a) && hasSelf(b), stepsOf(a), common);

/** Keeps only the top-level fields whose names pass. */
export function onlyFields(
  set: FieldSet | undefined,
  passes: (name: string) => boolean,
): FieldSet | undefined {
  const kept = stepsOf(set).filter((step) => passes(step.slice(2)));
  return fieldSetOf(false, Object.fromEntries(kept.map((step) => [step, set?.[step] ?? LEAF])));
}

/** Formats a step for a message, as `.name`, `[port=80,protocol="TCP"]` or `[="text"]`. */
export function formatStep(step: string): string {
  const text = step.slice(2);
  if (step.startsWith("f:")) return `.${text}`;
  if (!step.startsWith("k:")) return `[=${text}]`;
  const keys = Object.entries(JSON.parse(text) as object);
  return `[${keys.map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(",")}]`;
}

export function pathsOf(set: FieldSet | undefined, path = ""): string[] {
  const inner = stepsOf(set).flatMap((step) => pathsOf(set?.[step], path + formatStep(step)));
  return hasSelf(set) ? [path, ...inner] : inner;
}

function isStep(step: string): boolean {
  if (!step.startsWith("k:")) return step === SELF || /^[fvi]:/.test(step);
  try {
    return isJsonObject(JSON.parse(step.slice(2)));
  } catch {
    return false;
  }
}

/** Checks that a value is a field set, since clients may write `managedFields` themselves. */
export const isFieldSet = (value: unknown): value is FieldSet =>
  isJsonObject(value) && Object.entries(value).every(([step, inner]) => isStep(step) && isFieldSet(inner));
