import { z } from "zod";
import { parseGoDuration } from "#kube/go-duration";

export const between = (least: number, most: number): z.ZodNumber =>
  z.number().min(least, `must be at least ${least}`).max(most, `must be at most ${most}`);

/** Reads a scalar with `read`, which gives undefined or throws for one that will not do. */
export const scalar = <T>(expected: string, read: (text: string) => T | undefined): z.ZodType<T> =>
  z
    .unknown()
    .meta({ type: ["string", "number"], description: expected })
    .transform((input, context) => {
      try {
        const value =
          typeof input === "string" || typeof input === "number" ? read(String(input)) : undefined;
        if (value !== undefined) return value;
      } catch {
        // Reported below.
      }
      const given = input === null ? "empty" : JSON.stringify(input);
      context.addIssue({ code: "custom", message: `must be ${expected}, not ${given}` });
      return z.NEVER;
    });

export const within = (value: number | undefined, least: number, most: number): number | undefined =>
  value !== undefined && value >= least && value <= most ? value : undefined;

export const matching = (pattern: RegExp, expected: string): z.ZodType<string> =>
  scalar(expected, (text) => (pattern.test(text) ? text : undefined));

/** In milliseconds. The bounds are durations too. */
export const duration = (least: string, most: string): z.ZodType<number> =>
  scalar(`a duration from ${least} to ${most}`, (text) =>
    within(parseGoDuration(text), parseGoDuration(least) ?? 0, parseGoDuration(most) ?? 0),
  );
