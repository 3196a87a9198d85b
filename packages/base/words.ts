export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Lists the first names and counts the rest, since a cluster can have thousands. */
export const someOf = (names: readonly string[], most = 24): string =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** Joins items as a sentence would, such as "a, b and c". */
export const listInWords = (items: readonly string[], conjunction: "and" | "or"): string =>
  items.length > 1 ? `${items.slice(0, -1).join(", ")} ${conjunction} ${items.at(-1)}` : items.join("");
