// `kubedrill check`: runs the standard set of scenarios on some manifests, and writes a scorecard.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { oneLine } from "#base/text";
import { pathOfSource } from "#drill/manifests/sources";
import { NameResolver } from "#drill/objects/names";
import { Renderer } from "#drill/render/renderer";
import { exitCodeOf, type RunDeps } from "#drill/run-files";
import { requireCapabilities } from "#driver/capabilities";
import type { ClusterDriver } from "#driver/cluster-driver";
import type { YamlDocument } from "#input/yaml-file";
import { Redactor } from "#record/redaction/redactor";
import { fixOf, removeFix } from "./fix/fix.ts";
import { isSameObject, readBaseline } from "./gate/baseline.ts";
import { gateOf } from "./gate/gate.ts";
import { subjectOf } from "./model/scenario-run.ts";
import { findingsOf } from "./outputs/findings.ts";
import { jsonOf, textOf, writeOutputs, type CheckResult } from "./outputs/write-outputs.ts";
import { planCheck, type CheckFlags } from "./plan-check.ts";
import { drillOf, runCheck } from "./run-check.ts";
import { rowsOf } from "./scorecard/scorecard.ts";
import { worstOfSeeds } from "./seeds.ts";
import { REQUIREMENTS } from "./standard-set.ts";

/** Checks the manifests of these sources, each a path or an entry of the config file. Gives the command's exit code. */
export async function checkManifests(
  sources: readonly (string | YamlDocument)[],
  flags: CheckFlags,
  { driver, review, output, listenForInterrupt }: RunDeps,
): Promise<number> {
  const { waivers = [], out } = flags;
  const baseline = flags.baseline === undefined ? undefined : readBaseline(flags.baseline);
  const names = new NameResolver(flags.namespace ?? "default");
  const redactor = new Redactor();
  const renderer = new Renderer(output.remark);
  const plan = await renderer.reading(() =>
    redactor.redactingErrors(() => planCheck(sources, names, redactor, flags, renderer)),
  );
  requireCapabilities(driver, REQUIREMENTS);
  if (plan.commands.size > 0)
    requireCapabilities(driver, [{ capability: "runCommands", neededBy: "--load-command" }]);
  for (const { path } of plan.paths.values()) redactor.hideRequest({ path });
  const actions = review?.(drillOf(plan, { names, redactor }), plan.scenarios);
  if (flags.dryRun) {
    const summary = `check: ${plan.installed.length} objects, of which ${plan.chosen.length} workloads to judge`;
    const lines = [summary, ...(actions ?? []).map((line) => `  ${oneLine(line)}`)];
    output.print(flags.output === "json" ? JSON.stringify({ summary, actions }, null, 2) : lines.join("\n"));
    return 0;
  }
  // A folder that cannot be made is an error now, and not after the run.
  mkdirSync(out, { recursive: true });
  const paths = sources.map((source) => (typeof source === "string" ? source : pathOfSource(source.value)));
  const signal = listenForInterrupt();
  const deps = { driver, output, signal, names, redactor, about: `The standard set on ${paths.join(", ")}` };

  const isGated = flags.baseline !== undefined || waivers.length > 0;
  const checkWith = async (own: ClusterDriver): Promise<CheckResult> => {
    if (flags.seeds !== undefined) output.remark(`Seed ${own.description?.seed}`);
    const run = await runCheck(plan, { ...deps, driver: own });
    const { scorecard } = run;
    const unjudged = (plan.isPartial ? plan.installed : [])
      .map((manifest) => subjectOf(manifest, names))
      .filter((subject) => !rowsOf(scorecard).some((row) => isSameObject(row, subject)));
    const missingBaseline = baseline ? undefined : flags.baseline;
    const gate = gateOf(scorecard, { baseline, missingBaseline, waivers, unjudged });
    return { ...run, gate, isGated, findings: findingsOf(gate, plan.installed, names) };
  };
  let result = await (flags.seeds === undefined
    ? checkWith(driver)
    : worstOfSeeds(driver, flags.seeds, checkWith, signal));
  const { record, scorecard, gate } = result;
  // The reports are written before any rerun, which may be interrupted.
  const page = writeOutputs(result, out);
  const folder = dirname(page);
  removeFix(folder);
  if (flags.fix && record.verdict !== "error") {
    // A fix is proven with the seed that showed the failure.
    const rerunDeps = { ...deps, driver: driver.withSeed?.(record.driver?.seed ?? 1) ?? driver };
    const run = async (changed: typeof plan): Promise<typeof scorecard> =>
      (await runCheck(changed, rerunDeps)).scorecard;
    const fix = await fixOf(scorecard, {
      plan,
      names,
      redactor,
      waivers,
      folder,
      run,
      remark: output.remark,
    });
    result = { ...result, fix };
    writeOutputs(result, out);
  }
  output.print(flags.output === "json" ? jsonOf(result) : textOf(result, page));
  if (signal.aborted) return exitCodeOf([{ verdict: "error" }]);
  return exitCodeOf([isGated ? gate : record]);
}
