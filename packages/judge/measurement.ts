import type { Bounds } from "./expectations.ts";
import type { Timeline, Window } from "#record/record";

/** The facts that an expectation is judged on. */
export interface JudgeInput {
  readonly timeline: Timeline;
  readonly window: Window;
  /** The id of the object that the expectation is about. */
  readonly subject?: string;
  /** The subject's current state, for the expectations that read it. Undefined if it does not exist. */
  readonly object?: unknown;
  /** Hides the parts of a value that a report may not show. */
  readonly redact?: (text: string) => string;
}

/** Whether an expectation holds, with the words for a report. */
export interface Evaluation {
  readonly expected: string;
  readonly observed: string;
  readonly holds: boolean;
  /** The side on which a measurement left its bounds. */
  readonly miss?: "above" | "below";
  /** The reason why `holds` may be wrong. */
  readonly doubt?: string;
}

/** A quantity that was measured, before it is compared with an expectation's bounds. */
export interface Measurement {
  /** The name of the quantity, such as `error rate`, or a function that words the whole expectation. */
  readonly what: string | ((bounds: Bounds) => string);
  readonly format?: (value: number) => string;
  /** The measured values, all of which must be within the bounds. With none, the expectation fails. */
  readonly values: readonly number[];
  /** Text to report in place of the values, where there is more to say. */
  readonly observed?: string;
  /** The values that might have been measured without a fast-forward or a stall of the host. */
  readonly otherwise?: { readonly values: readonly number[]; readonly because: string };
}

/** Words bounds, as in `at least 1`. */
export function boundsText(
  { atLeast, atMost, equals }: Bounds,
  format: (value: number) => string = String,
): string {
  if (equals !== undefined) return `exactly ${format(equals)}`;
  if (atLeast !== undefined && atMost !== undefined) return `from ${format(atLeast)} to ${format(atMost)}`;
  return atMost === undefined ? `at least ${format(atLeast ?? 0)}` : `at most ${format(atMost)}`;
}

export function compare(
  { what, format = String, values, observed, otherwise }: Measurement,
  bounds: Bounds,
): Evaluation {
  const { equals, atLeast = equals ?? -Infinity, atMost = equals ?? Infinity } = bounds;
  const inside = (value: number): boolean => value >= atLeast && value <= atMost;
  const holds = values.length > 0 && values.every(inside);
  const possible = [...values, ...(otherwise?.values ?? [])];
  const least = Math.min(...possible);
  const most = Math.max(...possible);
  const side = values.some((value) => value > atMost) ? "above" : "below";
  const certain = holds ? inside(least) && inside(most) : most < atLeast || least > atMost;
  return {
    expected: typeof what === "string" ? `${what} ${boundsText(bounds, format)}` : what(bounds),
    observed: observed ?? [...new Set(values)].map(format).join(" to "),
    holds,
    miss: holds ? undefined : side,
    doubt: otherwise && !certain ? otherwise.because : undefined,
  };
}
