/** Whether each word of a query is somewhere in the texts, in any order and any case. */
export function matches(query: string, ...texts: string[]): boolean {
  const all = texts.join(" ").toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => all.includes(word));
}

export const byName = new Intl.Collator("en", { numeric: true }).compare;
