// Changes to the Services table, and how they are packed into nft transactions.
import { chunksWithin, groupBy } from "#base/collections";

export const TABLE = "ip kubedrill-services";

/** Without root, nft cannot enlarge its socket's buffer of 208 KiB, which must hold a whole transaction. */
const MAX_TRANSACTION_BYTES = 150_000;
/** Upper estimates of what a change takes in that buffer. */
const ELEMENT_BYTES = 110;
const STATEMENT_BYTES = 1100;

/** One change that must not be split between transactions. */
export type Change =
  /** Statements that make what elements will refer to, or that remove what they no longer refer to. */
  | { readonly type: "before" | "after"; readonly statements: readonly string[] }
  /** Sets the value of a key in a map, or with no value deletes it. */
  | {
      readonly type: "element";
      readonly map: string;
      readonly key: string;
      readonly value?: string;
      readonly exists: boolean;
    };

const sizeOf = (change: Change): number =>
  change.type === "element"
    ? ELEMENT_BYTES * (change.exists ? 2 : 1)
    : STATEMENT_BYTES * change.statements.length;

function scriptOf(changes: readonly Change[]): string {
  const statements = (type: "before" | "after"): string[] =>
    changes.flatMap((change) => (change.type === type ? change.statements : []));
  const elements = changes.filter((change) => change.type === "element");
  const perMap = [...groupBy(elements, ({ map }) => map)].flatMap(([map, own]) => {
    const lists = {
      delete: own.flatMap(({ key, exists }) => (exists ? key : [])),
      add: own.flatMap(({ key, value }) => (value ? `${key} : ${value}` : [])),
    };
    return Object.entries(lists).flatMap(([verb, list]) =>
      list.length > 0 ? `${verb} element ${TABLE} ${map} { ${list.join(",\n")} }` : [],
    );
  });
  return [...statements("before"), ...perMap, ...statements("after")].join("\n");
}

/** Packs changes, in order, into as few scripts as will fit. The table must be usable after each change. */
export const transactionsOf = (changes: readonly Change[]): string[] =>
  changes.length === 0 ? [] : [...chunksWithin(changes, MAX_TRANSACTION_BYTES, sizeOf)].map(scriptOf);

export const before = (...statements: string[]): Change => ({ type: "before", statements });
export const after = (...statements: string[]): Change => ({ type: "after", statements });
