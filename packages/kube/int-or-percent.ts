/** Turns `3` or `"25%"` into a count. */
export function resolveCount(value: number | string, total: number, rounding: "up" | "down"): number {
  if (typeof value === "number") return value;
  const exact = (Number.parseInt(value, 10) * total) / 100;
  return rounding === "up" ? Math.ceil(exact) : Math.floor(exact);
}
