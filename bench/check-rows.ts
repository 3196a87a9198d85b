// How long a verdict takes. Each figure is of the whole command, with its cluster and its reports.
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Scorecard } from "#check/scorecard/scorecard";
import { removeTree } from "#host/remove-tree";
import { ProgramFailure, runProgram } from "#toolbox/programs";
import { shop, soundServices } from "./check-manifests.ts";
import { KUBEDRILL, ROW_LIMIT, thenCleanUp } from "./clusters.ts";
import { secondsOf, sized, type ClusterlessRow, type Figures } from "./measured-cluster.ts";
import { pssMibOf, treeOf } from "./processes.ts";

/** Reading the memory of hundreds of processes takes CPU that the check needs, so it is done seldom. */
const MEMORY_PERIOD_MS = 5000;
const OUTCOMES = ["pass", "fail", "untested", "inconclusive"] as const;

/** A path, or the objects to write to a file. */
type Manifests = string | readonly object[];

function pathOf(manifests: Manifests, folder: string): string {
  if (typeof manifests === "string") return manifests;
  const file = join(folder, "manifests.yaml");
  writeFileSync(file, manifests.map((object) => JSON.stringify(object)).join("\n---\n"));
  return file;
}

/** Any verdict is a result, and only a `check` that left no scorecard has failed. */
async function scorecardOf(args: readonly string[], folder: string): Promise<Scorecard> {
  const command = [KUBEDRILL, "check", ...args, "--no-config", "--out", folder];
  await runProgram(command, ROW_LIMIT).catch((error: unknown) => {
    if (!(error instanceof ProgramFailure && error.output)) throw error;
  });
  const scorecard = JSON.parse(readFileSync(join(folder, "check", "scorecard.json"), "utf8")) as Scorecard;
  if (scorecard.error) throw new Error(scorecard.error);
  return scorecard;
}

function check(manifests: Manifests, ...flags: string[]): Promise<Figures> {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-bench-"));
  let peakMib = 0;
  const sampler = setInterval(() => {
    peakMib = Math.max(peakMib, pssMibOf(treeOf(process.pid).slice(1)));
  }, MEMORY_PERIOD_MS);
  const work = async (): Promise<Figures> => {
    let outcomes: string[] = [];
    const seconds = await secondsOf(async () => {
      const { deployments } = await scorecardOf([pathOf(manifests, folder), ...flags], folder);
      outcomes = deployments.flatMap(({ results }) => results.map(({ outcome }) => outcome));
    });
    const counts = OUTCOMES.map((outcome): [string, number[]] => [
      `cells: ${outcome}`,
      [outcomes.filter((each) => each === outcome).length],
    ]);
    return { "time (s)": [seconds], "peak PSS (MiB)": [peakMib], ...Object.fromEntries(counts) };
  };
  return thenCleanUp(work, () => {
    clearInterval(sampler);
    return Promise.resolve(removeTree(folder));
  });
}

export const CHECK_ROWS: Record<string, ClusterlessRow> = {
  "check-one": {
    title: "check of one Deployment of three replicas",
    target: "25 s",
    runAlone: () => check(soundServices(1)),
  },
  "check-shop": {
    title: `check of ${process.env.SHOP || "a shop of 11 services that call each other"}`,
    target: "90 s, none inconclusive",
    runAlone: () => check(process.env.SHOP || shop()),
  },
  "check-sixty": {
    title: `check of ${sized(60)} Deployments of three replicas`,
    target: "300 s and 2048 MiB, none inconclusive",
    runAlone: () => check(soundServices(sized(60))),
  },
  "check-simulated": {
    title: `check --simulate of those ${sized(60)} Deployments`,
    target: "15 s",
    runAlone: () => check(soundServices(sized(60)), "--simulate"),
  },
};
