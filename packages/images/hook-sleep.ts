import { sum } from "#base/collections";

const UNIT_MS: Readonly<Record<string, number>> = { "": 1e3, s: 1e3, m: 6e4, h: 3.6e6, d: 8.64e7 };
const SLEEP = /(?:^|[\s;&|(/'"])sleep\s+["']?(\d+(?:\.\d+)?|\.\d+|infinity)([smhd]?)(?![\w.])/g;
/** The longest sleep: more than any grace period, and the most that a timer can wait. */
const MAX_MS = 2 ** 31 - 1;

/** The total time of the `sleep` commands in a hook's script. A `sleep` inside a loop counts once. */
export function sleepMsOf(script: string): number {
  const sleeps = [...script.matchAll(SLEEP)].map(([, amount, unit = ""]) =>
    amount === "infinity" ? Infinity : Number(amount) * (UNIT_MS[unit] ?? 0),
  );
  return Math.min(sum(sleeps), MAX_MS);
}
