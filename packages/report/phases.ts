// The phases of a run, and which of them the drill means to fail.
import { type Check, type RunRecord, type Window } from "#record/record";

export interface Phase extends Window {
  /** Absent for the steps before the first phase. */
  readonly name?: string;
  readonly hasChecks: boolean;
  /** Whether the drill expects requests to fail in it, as when it shows a fault before its fix. */
  readonly isMeantToFail: boolean;
}

/** A record holds an expectation only in words, which have been the same since the first release. */
const LOWER_BOUND_ON_FAILURES =
  /^(?:error rate|failed requests) (?:.* )?(?:at least|exactly|from) ([\d.e-]+)%?(?: to \S+)?$/;

export const expectsFailures = ({ expected }: Pick<Check, "expected">): boolean =>
  Number(LOWER_BOUND_ON_FAILURES.exec(expected)?.[1]) > 0;

/** The run cut into its phases, with no gap. The first starts at -Infinity, and the last ends at Infinity. */
export function phasesOf({ timeline, checks }: Pick<RunRecord, "timeline" | "checks">): Phase[] {
  const starts = [{ atMs: -Infinity, name: undefined }, ...timeline.phases];
  // A drill's closing expectations have no phase, as they judge the whole run.
  const ofPhases = checks.filter(({ phase }) => phase !== undefined);
  return starts.map(({ atMs: fromMs, name }, index) => {
    const toMs = starts[index + 1]?.atMs ?? Infinity;
    const own = ofPhases.filter((check) => fromMs <= check.fromMs && check.fromMs < toMs);
    return { fromMs, toMs, name, hasChecks: own.length > 0, isMeantToFail: own.some(expectsFailures) };
  });
}
