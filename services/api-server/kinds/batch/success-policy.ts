// Upstream: pkg/apis/batch/validation/validation.go.
import type { JobSpec } from "#kube/types";
import { invalid, required, tooMany } from "../../errors/field-errors.ts";
import { each, nonNegative, type Errors } from "../validation/fields.ts";

const MAX_RULES = 20;

/** Returns how many indexes a list such as `0,2-4` names, or a message that says what is wrong with it. */
function countIndexes(list: string, completions: number): number | string {
  let count = 0;
  let last = -1;
  for (const interval of list ? list.split(",") : []) {
    const ends = interval.split("-");
    if (ends.length > 2) {
      return `the fragment "${interval}" violates the requirement that an index interval can have at most two parts separated by '-'`;
    }
    for (const end of ends) {
      if (!/^\+?\d+$/.test(end)) return `cannot convert string to integer for index: "${end}"`;
      if (Number(end) >= completions) return `too large index: "${end}"`;
      if (Number(end) <= last) return `non-increasing order, previous: ${last}, current: ${Number(end)}`;
      last = Number(end);
    }
    count += last - Number(ends[0]) + 1;
  }
  return count;
}

export function* checkSuccessPolicy(
  path: string,
  { successPolicy, completions = Infinity }: JobSpec,
): Errors {
  if (!successPolicy) return;
  const { rules = [] } = successPolicy;
  if (rules.length === 0)
    yield required(path, "at least one rules must be specified when the successPolicy is specified");
  if (rules.length > MAX_RULES) yield tooMany(path, rules.length, MAX_RULES);
  yield* each(path, rules, function* (at, { succeededIndexes, succeededCount }) {
    if (succeededIndexes === undefined && succeededCount === undefined) {
      yield required(at, "at least one of succeededCount or succeededIndexes must be specified");
    }
    const counted = countIndexes(succeededIndexes ?? "", completions);
    if (typeof counted === "string") {
      yield invalid(`${at}.succeededIndexes`, succeededIndexes, `error parsing succeededIndexes: ${counted}`);
    }
    if (succeededCount === undefined) return;
    yield* nonNegative(`${at}.succeededCount`, succeededCount);
    const atMost = (most: number, what: string): Errors =>
      succeededCount > most
        ? [
            invalid(
              `${at}.succeededCount`,
              succeededCount,
              `must be less than or equal to ${most} (the number of ${what})`,
            ),
          ]
        : [];
    yield* atMost(completions, "specified completions");
    if (succeededIndexes === undefined) return;
    yield* atMost(
      typeof counted === "string" ? 0 : counted,
      "indexes in the specified succeededIndexes field",
    );
  });
}
