// Records the scenarios from a real cluster, or checks any cluster against the recordings.
import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ociArchive } from "../support/images/archives.ts";
import { KUBEDRILL, PROJECT, run } from "../support/programs.ts";
import { serveWebhooks } from "../support/webhook-server.ts";
import { GENERATORS } from "./generators/all.ts";
import { check, checkGenerated, isKnownDifferenceIn } from "./harness/check.ts";
import { differences } from "./harness/compare.ts";
import { writeRecordings } from "./harness/recordings.ts";
import { runAll, runScenario, targetOf } from "./harness/run-scenario.ts";
import { serveMetrics } from "./harness/scripted-metrics.ts";
import { SCENARIOS } from "./scenarios/all.ts";

const USAGE = `usage: tsx test/parity/main.ts record|check --kubeconfig FILE [OPTION...]
  --only PATTERN    the scenarios whose "area: name" matches
  --generator NAME  instead of scenarios: ${Object.keys(GENERATORS).join(" or ")}
  --metrics HOW     "scripted" on the reference cluster, or "kubedrill"; without it, what needs metrics is left out
  --host-port N     one of a kubedrill cluster's hostPorts; without it, what needs a webhook is left out there
  --speed N         the speed that a kubedrill cluster runs at`;

const MAX_RUNS = 4;

function fail(message) {
  console.error(message);
  process.exit(2);
}

const text = { type: "string" };
const {
  values: flags,
  positionals: [command],
} = parseArgs({
  allowPositionals: true,
  options: { kubeconfig: text, only: text, generator: text, metrics: text, speed: text, "host-port": text },
});
const generator = GENERATORS[flags.generator];
if (!["record", "check"].includes(command) || !flags.kubeconfig || (flags.generator && !generator))
  fail(USAGE);

const target = await targetOf(flags.kubeconfig, { speed: Number(flags.speed ?? 1) });
const { gitVersion } = await target.client.sendOrThrow("GET", "/version");
if (command === "record" && gitVersion.includes("kubedrill")) fail("only real Kubernetes may be recorded");
target.loadImages = async (...images) => {
  const file = join(tmpdir(), `kubedrill-parity-${randomUUID()}.tar`);
  writeFileSync(file, ociArchive(...images));
  const isReference = !gitVersion.includes("kubedrill");
  await (
    isReference
      ? run(`${PROJECT}tools/reference/cluster`, ["load", file])
      : run(KUBEDRILL, ["image", "load", file])
  ).finally(() => rmSync(file));
};
const nodeCount = generator ? generator.nodes : 3;
if (nodeCount !== undefined && target.nodes.length !== nodeCount) {
  fail(`this needs a cluster of ${nodeCount} nodes, not ${target.nodes.length}`);
}

const tally = { total: 0, matching: 0 };

function report(id, found) {
  tally.total += 1;
  if (found.length === 0) {
    tally.matching += 1;
    return;
  }
  const isKnown = found.every(isKnownDifferenceIn(id));
  if (!isKnown) process.exitCode = 1;
  console.log([`${isKnown ? "known" : "DIFFERS"} ${id}`, ...found].join("\n  "));
}

async function generate() {
  if (command === "check") {
    for (const [id, found] of await checkGenerated(target, flags.generator)) report(id, found);
    return;
  }
  const transcripts = await generator.run(target);
  writeRecordings(flags.generator, [...transcripts.keys()], transcripts, gitVersion);
  for (const name of transcripts.keys()) report(name, []);
}

/** Runs a scenario until two transcripts agree, since a single one may show a race between Kubernetes' controllers. */
async function repeatedTranscript(scenario) {
  const earlier = [];
  while (earlier.length < MAX_RUNS) {
    const lines = await runScenario(target, scenario);
    if (earlier.some((other) => differences(other, lines).length === 0)) return lines;
    earlier.push(lines);
  }
  return [`stopped: no two of ${MAX_RUNS} runs agree`];
}

async function record(scenario) {
  const lines = await repeatedTranscript(scenario);
  if (lines.at(-1).startsWith("stopped")) return report(scenario.id, lines);
  const names = SCENARIOS.filter(({ area }) => area === scenario.area).map(({ name }) => name);
  writeRecordings(scenario.area, names, [[scenario.name, lines]], gitVersion);
  report(scenario.id, []);
}

async function runScenarios() {
  if (flags["host-port"] || !gitVersion.includes("kubedrill"))
    target.webhooks = await serveWebhooks(Number(flags["host-port"] ?? 0));
  const chosen = SCENARIOS.filter(
    ({ id, metrics, callsBack }) =>
      new RegExp(flags.only ?? "").test(id) && (flags.metrics || !metrics) && (target.webhooks || !callsBack),
  );
  const scripted =
    flags.metrics === "scripted" ? await serveMetrics(target.client, flags.kubeconfig) : undefined;
  target.setMetric =
    scripted?.setMetric ??
    ((namespace, name, value) => run(KUBEDRILL, ["metric", "set", name, value, "-n", namespace]));
  await runAll(
    chosen,
    command === "record" ? record : async (each) => report(each.id, await check(target, each)),
  );
  await scripted?.stop();
  target.webhooks?.stop();
}

await (generator ? generate() : runScenarios());
if (tally.total > 0)
  console.log(`${tally.matching} of ${tally.total} ${command === "record" ? "recorded" : "match"}`);
