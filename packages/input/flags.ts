// Parsers for the values of flags and arguments.
import { InvalidArgumentError, Option } from "commander";
import { formatGoDuration, parseGoDuration } from "#kube/go-duration";

export const numberFrom =
  (min: number, max: number, { whole = false } = {}) =>
  (text: string): number => {
    const value = (whole ? /^\d+$/ : /^\d+(\.\d+)?$/).test(text) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`It must be a ${whole ? "whole " : ""}number from ${min} to ${max}.`);
  };

/** A parser that reads a duration into milliseconds. */
export const durationUpTo =
  (maxMs: number) =>
  (text: string): number => {
    const ms = parseGoDuration(text) ?? 0;
    if (ms > 0 && ms <= maxMs) return ms;
    throw new InvalidArgumentError(
      `It must be a duration with a unit, such as 90s or 1m30s, of at most ${formatGoDuration(maxMs)}.`,
    );
  };

export interface OutputFlag {
  readonly output: "text" | "json";
}

export const outputOption = (): Option =>
  new Option("-o, --output <format>", "how to print it").choices(["text", "json"]).default("text");
