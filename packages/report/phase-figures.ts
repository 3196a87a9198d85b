// A run's figures by phase, so that a phase which is meant to fail does not count against the rest.
import { listInWords } from "#base/words";
import type { RunRecord } from "#record/record";
import { figuresOf, requestFiguresOf, type Figure } from "./figures.ts";
import { phasesOf } from "./phases.ts";
import { numbered } from "./wording.ts";

export interface PhaseFigures {
  /** Unique in its run. */
  readonly name: string;
  readonly isMeantToFail: boolean;
  readonly figures: readonly Figure[];
}

export interface FiguresByPhase {
  /** The figures of requests, for each phase that had any. */
  readonly phases: readonly PhaseFigures[];
  /** Set if a phase is meant to fail: the other phases that had requests or checks, and the run's figures over those. */
  readonly otherPhases?: { readonly names: readonly string[]; readonly figures: readonly Figure[] };
}

export function figuresByPhase(record: RunRecord): FiguresByPhase {
  const windows = phasesOf(record);
  const names = numbered(windows.map(({ name = "Before any phase" }) => name));
  const all = windows.map((phase, at) => ({
    ...phase,
    name: names[at] ?? "",
    figures: requestFiguresOf(record, [phase]),
  }));
  const phases = all
    .filter(({ figures }) => figures.length > 0)
    .map(({ name, isMeantToFail, figures }) => ({ name, isMeantToFail, figures }));
  if (!phases.some(({ isMeantToFail }) => isMeantToFail)) return { phases };
  // A phase with neither only sets up or repairs, and the outage before it may last into it.
  const others = all.filter(
    ({ isMeantToFail, hasChecks, figures }) => !isMeantToFail && (hasChecks || figures.length > 0),
  );
  return {
    phases,
    otherPhases: {
      names: others.map(({ name }) => name),
      figures: others.length > 0 ? figuresOf(record, others) : [],
    },
  };
}

export const phaseTitle = ({ name, isMeantToFail }: Omit<PhaseFigures, "figures">): string =>
  isMeantToFail ? `${name} (meant to fail)` : name;

function phasesText(names: readonly string[]): string {
  const quoted = [...new Set(names)].map((name) => `"${name}"`);
  return `the ${quoted.length > 1 ? "phases" : "phase"} ${listInWords(quoted, "and")}`;
}

interface Headline {
  /** The figures of each run. */
  readonly figures: readonly (readonly Figure[])[];
  /** Says what the figures leave out, if anything. */
  readonly note?: string;
}

/** The figures to judge and compare runs by. They leave out the phases that are meant to fail, unless no other had requests. */
export function headlineOf(
  runs: readonly (FiguresByPhase & { readonly figures: readonly Figure[] })[],
): Headline {
  const phases = runs.flatMap((run) => run.phases);
  const failing = phases.filter(({ isMeantToFail }) => isMeantToFail).map(({ name }) => name);
  if (failing.length === 0 || failing.length === phases.length)
    return { figures: runs.map(({ figures }) => figures) };
  const counted = runs.flatMap(({ otherPhases }) => otherPhases?.names ?? []);
  const scope =
    counted.length > 0 ? `cover only ${phasesText(counted)}, as the drill` : "leave out a run whose drill";
  const rest = runs.some((run) => !run.otherPhases && run.phases.length > 0)
    ? " A run with no such phase is counted whole."
    : "";
  return {
    figures: runs.map((run) => (run.otherPhases ?? run).figures),
    note: `These figures ${scope} expects failures in ${phasesText(failing)}.${rest}`,
  };
}
