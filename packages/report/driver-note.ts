// Says which kind of cluster a run was on, and what ran in place of the user's programs. Every output shows this.
import { isDefaultProfile, isSimulated, type RunRecord } from "#record/record";
import type { RunResult } from "./report.ts";
import { profileText, STAND_IN_TITLE, standInAdvice, standInLine, type StandIn } from "./stand-ins.ts";

type Driven = Pick<RunRecord, "driver">;

export const SIMULATED_TITLE = "Simulated: no program ran, and the results are those of a model of each pod";
export const DEFAULT_PROFILE_ADVICE =
  "The default profile needs next to no CPU or memory, so this run says nothing of capacity or cost. Measure your program with `kubedrill profile`.";

/** The driver in a few words, such as `simulated, seed 3`. */
export const driverText = ({ driver }: Driven): string =>
  [driver?.name ?? "live", driver?.seed !== undefined && `seed ${driver.seed}`, driver?.detail]
    .filter(Boolean)
    .join(", ");

/** Adds the driver's name to a title, unless the run was on a live cluster. */
export const withDriver = (title: string, { driver }: Driven): string =>
  driver ? `${title} [${driver.name}]` : title;

/** A profile that a model followed, and whether it was measured. */
export function modelledProfileText({ profile, hollow }: Pick<StandIn, "profile" | "hollow">): string {
  if (hollow || !profile) return profileText({ profile, hollow });
  const { measured, ...settings } = profile;
  const source = measured === undefined ? "not measured" : `measured: ${measured}`;
  return `${profileText({ profile: settings })} (${source})`;
}

/** The lines that name the profiles of a simulated run. */
export function profileLines(standIns: readonly StandIn[]): string[] {
  return [
    ...new Set(standIns.map((each) => `${each.image} (${each.container}): ${modelledProfileText(each)}`)),
  ];
}

export const profileAdvice = (standIns: readonly Pick<StandIn, "profile" | "hollow">[]): string[] =>
  standIns.some(({ profile, hollow }) => !hollow && profile && isDefaultProfile(profile))
    ? [DEFAULT_PROFILE_ADVICE]
    : [];

export interface StandInNotice {
  readonly title: string;
  readonly lines: readonly string[];
  readonly advice: readonly string[];
}

/** The notice of what ran in place of the user's programs. It has no lines if they all ran. */
export function standInNoticeOf(run: Pick<RunResult, "driver" | "standIns" | "isolation">): StandInNotice {
  const { standIns } = run;
  if (!isSimulated(run))
    return {
      title: STAND_IN_TITLE,
      lines: standIns.map(standInLine),
      advice: standInAdvice(standIns, run),
    };
  const lines = standIns.length > 0 ? profileLines(standIns) : ["No pod needed a profile of yours."];
  return { title: SIMULATED_TITLE, lines, advice: profileAdvice(standIns) };
}
