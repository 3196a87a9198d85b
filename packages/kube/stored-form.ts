// The API leaves out zero counts and empty collections. A plan that does the same can compare
// what it wants with what is stored, and write only when they differ.

export const unlessZero = (count: number): number | undefined => count || undefined;

export const unlessEmpty = <T extends object>(collection: T): T | undefined =>
  Object.keys(collection).length > 0 ? collection : undefined;
