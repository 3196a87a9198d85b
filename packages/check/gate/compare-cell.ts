// Whether one cell is worse than it was in the baseline.
import type { Advice } from "#record/record";
import type { Result, Row } from "../scorecard/scorecard.ts";
import type { BaselineResult, BaselineRow } from "./baseline.ts";

/**
 * `worse` fails the gate, and `undecided` makes it inconclusive. `known` is a failure or a gap that the baseline had
 * too, and `waived` one that the config file accepts.
 */
export type Status = "worse" | "undecided" | "known" | "waived" | "fixed";

export interface Comparison {
  readonly status: Status;
  /** What the two outcomes alone do not say. */
  readonly note?: string;
  /** The causes that the status is about. */
  readonly advice: readonly Advice[];
}

/**
 * Identifies a cause by the setting to change, or else by its words without names and numbers. Those differ from run to
 * run, and a half-made cure changes the words while the setting stays.
 */
function causeOf(
  { of, because, setting }: BaselineResult["advice"][number],
  { target, name }: BaselineRow,
): string {
  const words = because
    .replaceAll(target, "")
    .replaceAll(name, "")
    .replace(/[\d.]+/g, "");
  return `${(of ?? target) === target ? "" : of} ${setting?.startsWith("minReplica") ? "replicas" : (setting ?? words)}`;
}

/** Which scenario shows a weakness is partly chance, so a cause is known if any cell of the row had it. */
function newCausesOf({ advice }: Result, row: Row, old: BaselineRow): Advice[] {
  const known = new Set(old.results.flatMap((result) => result.advice.map((each) => causeOf(each, old))));
  return advice.filter((each) => !known.has(causeOf(each, row)));
}

/** Judges a cell that has nothing to be compared with, as a run without a baseline does. */
export function judgeAlone({ outcome, advice }: Result): Comparison | undefined {
  if (outcome === "fail") return { status: "worse", advice };
  return outcome === "pass" || outcome === "skipped" ? undefined : { status: "undecided", advice };
}

const hasCell = ({ results }: BaselineRow, outcome: string): boolean =>
  results.some((result) => result.outcome === outcome);

/** A failure that can no longer be measured may have been mended, or have got worse. */
const hiddenFailure = ({ advice, reason }: Result): Comparison => ({
  status: "undecided",
  note: `its failure can no longer be measured${reason ? `, as ${reason}` : ""}`,
  advice,
});

/** Gives undefined for a cell that needs no mention. `old` is the baseline's row, and `before` its cell. */
export function compareCell(
  now: Result,
  row: Row,
  before: BaselineResult,
  old: BaselineRow,
): Comparison | undefined {
  const { advice } = now;
  const fresh = newCausesOf(now, row, old);
  const hadFailed =
    before.outcome === "fail" || (before.outcome === "inconclusive" && before.advice.length > 0);
  const didNotStart =
    before.outcome === "skipped" &&
    old.results.some(({ scenario, outcome }) => scenario === "start" && outcome === "fail");
  if (didNotStart && /^(fail|untested)$/.test(now.outcome))
    return { status: "known", note: "it failed its start in the baseline, which hid this", advice };

  switch (now.outcome) {
    case "fail":
      if (!hadFailed) return { status: "worse", advice };
      return fresh.length > 0
        ? { status: "worse", note: "it has a new cause", advice: fresh }
        : { status: "known", advice };
    case "inconclusive":
      // Whatever a quiet host would show, it would be no worse than that failure.
      return before.outcome === "fail" && fresh.length === 0
        ? { status: "known", advice }
        : { status: "undecided", advice };
    case "untested":
      // A workload that never got load is untested once its pods pass, which is all that it can reach.
      if (before.outcome === "fail" && !(old.unloaded !== undefined && now.checks.length > 0))
        return hiddenFailure(now);
      if (before.outcome === "untested" || old.unloaded !== undefined) return { status: "known", advice };
      // A workload that a busy host kept from starting has its other cells untested.
      return { status: hasCell(row, "inconclusive") ? "undecided" : "worse", advice };
    case "skipped":
      if (before.outcome === "fail") return hiddenFailure(now);
      if (before.outcome !== "pass") return undefined;
      // How far a known failure gets in the way of later scenarios is partly chance.
      return { status: hasCell(row, "inconclusive") || hasCell(row, "fail") ? "undecided" : "worse", advice };
    case "pass":
      if (now.podsOnly && (old.command ?? old.route) !== undefined)
        return { status: "worse", note: "it got requests before, and now none", advice };
      if (now.connectionsOnly && (old.command ?? old.route) !== undefined && old.protocol !== "tcp")
        return { status: "worse", note: "it got requests before, and now only connections", advice };
      if (row.doesNoWork && !old.doesNoWork && old.route !== undefined && old.route !== row.route)
        return { status: "worse", note: `${old.route} was served before, and now only ${row.route}`, advice };
      return /^(fail|untested)$/.test(before.outcome) ? { status: "fixed", advice } : undefined;
  }
}
