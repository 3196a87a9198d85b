const UNIT_MS: Readonly<Record<string, number>> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1e3,
  m: 6e4,
  h: 3.6e6,
};
const PART = /(\d+(?:\.\d+)?|\.\d+)(ns|us|\u00b5s|ms|s|m|h)/gy;

/** Reads `90s`, `1m30s` or `0` as milliseconds; undefined if it is not such a duration. */
export function parseGoDuration(text: string): number | undefined {
  if (text === "0") return 0;
  const parts = [...text.matchAll(PART)];
  if (text === "" || parts.map(([part]) => part).join("") !== text) return undefined;
  const ms = parts.reduce((total, [, amount, unit = ""]) => total + Number(amount) * (UNIT_MS[unit] ?? 0), 0);
  // Round to whole nanoseconds: in floating point, 1.1 h is a little over 3,960,000 ms.
  return Math.round(ms * 1e6) / 1e6;
}

/** Formats a duration as Kubernetes does in messages: `250ms`, `40s`, `1m20s`, `5m0s`. */
export function formatGoDuration(ms: number): string {
  const whole = Math.round(ms);
  if (whole < 1000) return whole === 0 ? "0s" : `${whole}ms`;
  const hours = Math.floor(whole / 3.6e6);
  const minutes = Math.floor(whole / 6e4) % 60;
  return `${hours ? `${hours}h` : ""}${hours || minutes ? `${minutes}m` : ""}${(whole % 6e4) / 1000}s`;
}
