// The phases of a run, and which of them the drill means to fail.
import type { Check, RunRecord, Window } from "#record/record";

export interface Phase extends Window {
  /** Absent for the steps before the first phase. */
  readonly name?: string;
  readonly hasChecks: boolean;
  /** Whether the drill expects failures in it, as when it shows a fault before its fix. */
  readonly isMeantToFail: boolean;
}

// A record holds an expectation only in words, which have been the same since the first release.
const OF_REQUESTS = /^(error rate|failed requests) /;
const OF_RESTARTS = /^(restarts|OOM kills) /;
const LOWER_BOUND = / (?:at least|exactly|from) ([\d.e-]+)%?(?: to \S+)?$/;

/** Whether a phase's checks ask for failed requests or, if they say nothing of those, for restarts. */
export function expectsFailures(checks: readonly Pick<Check, "expected">[]): boolean {
  const texts = checks.map(({ expected }) => expected);
  const subject = texts.some((text) => OF_REQUESTS.test(text)) ? OF_REQUESTS : OF_RESTARTS;
  return texts.some((text) => subject.test(text) && Number(LOWER_BOUND.exec(text)?.[1]) > 0);
}

/** The run cut into its phases, with no gap. The first starts at -Infinity, and the last ends at Infinity. */
export function phasesOf({ timeline, checks }: Pick<RunRecord, "timeline" | "checks">): Phase[] {
  const starts = [{ atMs: -Infinity, name: undefined }, ...timeline.phases];
  // A drill's closing expectations have no phase, as they judge the whole run.
  const ofPhases = checks.filter(({ phase }) => phase !== undefined);
  return starts.map(({ atMs: fromMs, name }, index) => {
    const toMs = starts[index + 1]?.atMs ?? Infinity;
    const own = ofPhases.filter((check) => fromMs <= check.fromMs && check.fromMs < toMs);
    return { fromMs, toMs, name, hasChecks: own.length > 0, isMeantToFail: expectsFailures(own) };
  });
}
