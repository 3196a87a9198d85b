import { z } from "zod";
import { parseGoDuration } from "#kube/go-duration";

export const between = (min: number, max: number): z.ZodNumber =>
  z.number().min(min, `must be at least ${min}`).max(max, `must be at most ${max}`);

/** A schema that reads a string or a number with `read`, which gives undefined or throws for an invalid value. */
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

export const within = (value: number | undefined, min: number, max: number): number | undefined =>
  value !== undefined && value >= min && value <= max ? value : undefined;

export const matching = (pattern: RegExp, expected: string): z.ZodType<string> =>
  scalar(expected, (text) => (pattern.test(text) ? text : undefined));

/** A schema that reads a duration into milliseconds. The bounds are durations too, such as `10m`. */
export const duration = (min: string, max: string): z.ZodType<number> =>
  scalar(`a duration from ${min} to ${max}`, (text) =>
    within(parseGoDuration(text), parseGoDuration(min) ?? 0, parseGoDuration(max) ?? 0),
  );
