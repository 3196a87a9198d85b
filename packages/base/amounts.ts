// Durations, shares and counts in words.

export function formatMs(ms: number): string {
  if (ms === Infinity) return "never";
  if (ms < 1000) return `${Number(ms.toPrecision(3))}ms`;
  const seconds = Math.round(ms / (ms < 60_000 ? 100 : 1000)) / (ms < 60_000 ? 10 : 1);
  return seconds < 60
    ? `${seconds}s`
    : `${Math.floor(seconds / 60)}m${seconds % 60 ? `${seconds % 60}s` : ""}`;
}

export const formatShare = (share: number): string => `${Number((share * 100).toPrecision(3))}%`;

export const mostFirst = (counts: Readonly<Record<string, number>>): [string, number][] =>
  Object.entries(counts).sort(([, a], [, b]) => b - a);

/** Lists counts, largest first, such as `12 timeout, 3 refused`. */
export const countsText = (counts: Readonly<Record<string, number>>): string =>
  mostFirst(counts)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");
