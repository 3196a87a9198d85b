// `make bench`: see docs/performance.md.
import { cpus, loadavg, totalmem } from "node:os";
import { setTimeout as pause } from "node:timers/promises";
import { messageOf } from "#base/errors";
import { formatTable } from "#base/text";
import { CHECK_ROWS } from "./check-rows.ts";
import { COMPARED_ROWS } from "./compared-rows.ts";
import { INGRESS_ROWS } from "./ingress-rows.ts";
import { SCALE_ROWS } from "./scale-rows.ts";
import { SERVICE_ROWS } from "./service-rows.ts";
import { cleanUps, insideReference, onKubedrill, onReference, referenceObstacle } from "./clusters.ts";
import {
  STAND_IN_IMAGE,
  WEB_IMAGE,
  type ClusterlessRow,
  type Figures,
  type Row,
} from "./measured-cluster.ts";
import { SIMULATION_ROWS } from "./simulation-rows.ts";
import { ratio, summary } from "./statistics.ts";
import { TUNE_ROWS } from "./tune-rows.ts";
import { tryPods } from "./warm-up.ts";
import { WORKLOAD_ROWS } from "./workload-rows.ts";

const ROWS = new Map<string, Row | ClusterlessRow>(
  Object.entries({
    ...CHECK_ROWS,
    ...COMPARED_ROWS,
    ...SCALE_ROWS,
    ...WORKLOAD_ROWS,
    ...SERVICE_ROWS,
    ...INGRESS_ROWS,
    ...SIMULATION_ROWS,
    ...TUNE_ROWS,
  }),
);
const LOAD_AVERAGE = "load average";

const WARM_UP_NAME = "trial";

/** The first run on each kind of cluster, which is not measured. kubedrill's components keep their bytecode after a few seconds. */
const WARM_UP: Row = {
  title: "",
  target: "",
  reference: ["--nodes", "1"],
  run: (cluster) => tryPods(cluster).then(() => pause(7000, {})),
};

/** Why the reference, though it is installed, cannot be measured. */
const referenceFailure = (): Promise<string | undefined> =>
  onReference(WARM_UP_NAME, WARM_UP).then(
    () => undefined,
    (error: unknown) => {
      process.exitCode = 1;
      return messageOf(error).replace(/^bench: /, "");
    },
  );

function rowNamed(name: string): Row | ClusterlessRow {
  const row = ROWS.get(name);
  if (row) return row;
  throw new Error(`there is no row ${JSON.stringify(name)}; there is ${[...ROWS.keys()].join(", ")}`);
}

/** How to measure a row on each kind of cluster that it is for. */
function sidesOf(name: string, withReference: boolean): Map<string, () => Promise<Figures>> {
  const row = rowNamed(name);
  if ("runAlone" in row) return new Map([["kubedrill", row.runAlone]]);
  const sides = new Map([["kubedrill", () => onKubedrill(row, WEB_IMAGE)]]);
  if (row.withStandIn) sides.set("stand-in", () => onKubedrill(row, STAND_IN_IMAGE));
  if (row.reference && withReference) sides.set("Kubernetes", () => onReference(name, row));
  return sides;
}

async function runRow(name: string, rounds: number, withReference: boolean): Promise<string> {
  const row = rowNamed(name);
  const sides = sidesOf(name, withReference);
  const results = new Map([...sides.keys()].map((side): [string, Figures] => [side, {}]));
  // In turn, so that a change in the machine's load affects every cluster alike.
  for (let round = 1; round <= rounds; round++) {
    for (const [side, run] of sides) {
      const figures = { ...(await run()), [LOAD_AVERAGE]: loadavg().slice(0, 1) };
      const all = results.get(side) ?? {};
      for (const [figure, samples] of Object.entries(figures)) (all[figure] ??= []).push(...samples);
    }
  }
  const [own = {}, theirs] = [results.get("kubedrill"), results.get("Kubernetes")];
  const lines = Object.keys(own).map((figure) => [
    `  ${figure}`,
    ...[...results.values()].map((figures) => summary(figures[figure])),
    ...(theirs && figure !== LOAD_AVERAGE ? [ratio(theirs[figure], own[figure])] : []),
  ]);
  const heading = ["", ...results.keys(), ...(theirs ? ["Kubernetes ÷ kubedrill"] : [])];
  return `\n${name}: ${row.title}\n  target: ${row.target}\n${formatTable([heading, ...lines])}`;
}

async function main([mode, name = "", upSeconds]: string[]): Promise<void> {
  if (mode === "inside") {
    const row = name === WARM_UP_NAME ? WARM_UP : (rowNamed(name) as Row);
    return console.log(JSON.stringify(await insideReference(row, Number(upSeconds))));
  }
  const names = process.env.ONLY ? process.env.ONLY.split(/[ ,]+/) : [...ROWS.keys()];
  names.forEach(rowNamed);
  const [rounds, size] = [Number(process.env.ROUNDS || 3), Number(process.env.SIZE || 1)];
  if (!(Number.isInteger(rounds) && rounds >= 1 && rounds <= 100))
    throw new Error("ROUNDS must be a whole number from 1 to 100");
  if (!(size > 0 && size <= 1)) throw new Error("SIZE must be above 0 and at most 1");
  if (process.platform !== "linux") throw new Error("it needs Linux, for namespaces and /proc");

  const machine = `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}`;
  console.log(`${machine}. Rounds: ${rounds}, each on a new cluster. Figures are medians, with ranges.`);
  const isCompared = names.some((each) => "reference" in rowNamed(each));
  const obstacle = referenceObstacle() ?? (isCompared ? await referenceFailure() : undefined);
  if (obstacle) console.log(`Without the reference cluster: ${obstacle}.`);
  if (names.some((each) => "run" in rowNamed(each))) await onKubedrill(WARM_UP, WEB_IMAGE);
  for (const each of names) {
    await runRow(each, rounds, !obstacle).then(console.log, (error: unknown) => {
      console.log(`\n${each}: failed: ${messageOf(error)}`);
      process.exitCode = 1;
    });
  }
}

const abandon = (code: number): void =>
  void Promise.allSettled([...cleanUps].map((cleanUp) => cleanUp())).then(() => process.exit(code));
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => abandon(130));
process.once("uncaughtException", (error) => {
  console.error(error);
  abandon(1);
});
main(process.argv.slice(2)).then(
  () => process.exit(),
  (error: unknown) => {
    console.error(`bench: ${messageOf(error)}`);
    process.exit(2);
  },
);
