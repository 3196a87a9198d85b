import type { Bounds } from "./expectations.ts";
import type { Timeline, Window } from "#record/record";

/** What an expectation is judged on. */
export interface JudgeInput {
  readonly timeline: Timeline;
  readonly window: Window;
  /** The id of the object that the expectation is of. */
  readonly subject?: string;
  /** That object as it is now, for the expectations that read it. Undefined if it does not exist. */
  readonly object?: unknown;
  /** Hides what a report may not show of a value. */
  readonly redact?: (text: string) => string;
}

export interface Evaluation {
  readonly expected: string;
  readonly observed: string;
  readonly holds: boolean;
  /** The side on which a measurement left its bounds. */
  readonly miss?: "above" | "below";
  /** Set if the truth might be the opposite. */
  readonly doubt?: string;
}

export interface Measurement {
  /** Such as `error rate`. */
  readonly what: string;
  readonly format?: (value: number) => string;
  /** Every one must be within the bounds. With none, it could not be measured, and fails. */
  readonly values: readonly number[];
  /** In place of the values, where there is more to say. */
  readonly observed?: string;
  /** What the value might have been without a fast-forward or a stall of the host. */
  readonly otherwise?: { readonly values: readonly number[]; readonly because: string };
}

function boundsText({ atLeast, atMost, equals }: Bounds, format: (value: number) => string = String): string {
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
  const [least, most] = [Math.min(...possible), Math.max(...possible)];
  const certain = holds ? inside(least) && inside(most) : most < atLeast || least > atMost;
  return {
    expected: `${what} ${boundsText(bounds, format)}`,
    observed: observed ?? [...new Set(values)].map(format).join(" to "),
    holds,
    miss: holds ? undefined : values.some((value) => value > atMost) ? "above" : "below",
    doubt: otherwise && !certain ? otherwise.because : undefined,
  };
}
