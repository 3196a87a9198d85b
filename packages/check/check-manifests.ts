// `kubedrill check`: runs the standard set of scenarios on some manifests, and writes a scorecard.
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Drill } from "#drill/file/drill";
import { imagesIn } from "#drill/manifests/images";
import { narratedRun } from "#drill/narrated-run";
import { NameResolver } from "#drill/objects/names";
import { exitCodeOf, type RunDeps } from "#drill/run-files";
import { requireCapabilities } from "#driver/capabilities";
import { redactReport } from "#record/redaction/redact-report";
import { Redactor } from "#record/redaction/redactor";
import { phaseLine } from "#report/drill-lines";
import { ReportFolder } from "#report/report-folder";
import { planCheck, type CheckFlags } from "./plan-check.ts";
import { scorecardPage } from "./scorecard/page.ts";
import { score } from "./scorecard/scorecard.ts";
import { formatScorecard } from "./scorecard/text.ts";
import { REQUIREMENTS, StandardSet } from "./standard-set.ts";

/** Checks the manifests at these paths, and gives the command's exit code. */
export async function checkManifests(
  paths: readonly string[],
  flags: CheckFlags,
  { driver, output, listenForInterrupt }: RunDeps,
): Promise<number> {
  const names = new NameResolver(flags.namespace ?? "default");
  const redactor = new Redactor();
  const plan = redactor.redactingErrors(() => planCheck(paths, names, redactor, flags));
  requireCapabilities(driver, REQUIREMENTS);
  for (const { path } of plan.paths.values()) redactor.hideRequest({ path });
  const { manifests, cluster } = plan;
  const drill: Drill = {
    name: "check",
    about: `The standard set on ${paths.join(", ")}`,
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
  const set = new StandardSet(plan);
  const reports = new ReportFolder(flags.out);
  const unscored = await narratedRun(drill, {
    driver,
    output,
    signal: listenForInterrupt(),
    write: output.remark,
    lineOf: phaseLine,
    script: (session) => set.run(session),
  });
  const { record, scorecard } = redactReport(score(unscored, set), redactor);
  const { files } = reports.write(record, (report, assets) => scorecardPage(scorecard, report, assets));
  writeFileSync(join(dirname(files.page), "scorecard.json"), JSON.stringify(scorecard, null, 2));
  if (flags.output === "json") output.print(JSON.stringify(scorecard, null, 2));
  else
    output.print(
      `\n${formatScorecard(scorecard)}\nReport: ${files.page}, with scorecard.json, run.json and junit.xml beside it`,
    );
  return exitCodeOf([record]);
}
