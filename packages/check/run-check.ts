// One run of the standard set, on a cluster of its own.
import type { Drill } from "#drill/file/drill";
import { imagesIn } from "#drill/manifests/images";
import { narratedRun } from "#drill/narrated-run";
import type { RunDeps } from "#drill/run-files";
import { redactReport } from "#record/redaction/redact-report";
import { phaseLine } from "#report/drill-lines";
import type { CheckPlan } from "./model/check-plan.ts";
import { score, type ScoredRun } from "./scorecard/scorecard.ts";
import { StandardSet } from "./standard-set.ts";

export interface CheckRunDeps
  extends Pick<RunDeps, "driver" | "output">, Pick<Drill, "about" | "names" | "redactor"> {
  readonly signal: AbortSignal;
}

/** The drill that applies a plan's manifests. It has no steps, as the standard set runs in their place. */
export function drillOf(
  plan: CheckPlan,
  { about, names, redactor }: Pick<Drill, "about" | "names" | "redactor">,
): Drill {
  const { installed: manifests, cluster } = plan;
  return {
    name: "check",
    about,
    variables: {},
    matrix: {},
    redactor,
    cluster,
    manifests,
    images: imagesIn(manifests.map(({ object }) => object)),
    names,
    waitForReady: false,
    withoutFix: false,
    steps: [],
    expected: [],
  };
}

/** Gives the record and the scorecard, both redacted. */
export async function runCheck(plan: CheckPlan, deps: CheckRunDeps): Promise<ScoredRun> {
  const { driver, output, signal, redactor } = deps;
  const set = new StandardSet(plan);
  const unscored = await narratedRun(drillOf(plan, deps), {
    // A driver with a virtual clock starts that anew for each run, so that a rerun differs only by its manifests.
    driver: driver.withSeed?.(driver.description?.seed ?? 1) ?? driver,
    output,
    signal,
    write: output.remark,
    lineOf: phaseLine,
    script: (session) => set.run(session),
    awaitHook: (hook, session) => set.awaitHook(hook, session),
    adaptManifests: (manifests, session) => set.adaptManifests(manifests, session),
  });
  const warnings = [...plan.warnings, ...unscored.warnings];
  return redactReport(score({ ...unscored, warnings }, set), redactor);
}
