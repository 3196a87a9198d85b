// `make soak`. See docs/soak.md.
import { randomInt } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { Command, Option } from "commander";
import { numberFrom } from "#input/flags";
import { ISOLATIONS } from "../support/cluster.ts";
import { PROJECT } from "../support/programs.ts";
import { soak } from "./soak.ts";

const whole = (most) => numberFrom(0, most, { whole: true });
const settings = new Command("make soak")
  .option("--seed <SEED>", "of the first round", whole(2 ** 31), randomInt(1_000_000))
  .option("--faults <FAULTS>", "run until this many have been done", whole(1_000_000), 100)
  .option("--minutes <MINUTES>", "and for this long, then judge flatness", whole(1440), 0)
  .option("--spare", "never kill the processes whose flatness is judged")
  .addOption(new Option("--isolation <ISOLATION>").choices(ISOLATIONS))
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

console.log(`Soaking from seed ${settings.seed}.`);
const interrupt = new AbortController();
process.on("SIGINT", () => {
  console.log("Ending after this round, so that the cluster is taken down.");
  interrupt.abort();
});
const result = await soak({ ...settings, interrupt: interrupt.signal }, console.log);
const { counts, trends = [], failure } = result;
const file = `${PROJECT}.cache/soak-${settings.seed}.json`;
mkdirSync(`${PROJECT}.cache`, { recursive: true });
writeFileSync(file, JSON.stringify({ settings, ...result }, null, 2));

console.table(Object.fromEntries(Object.entries(counts).sort()));
const rounded = (value) => Number(value.toFixed(1));
if (trends.length === 0) console.log("Flatness was not judged: that takes MINUTES=2 or more.");
else
  console.table(
    trends.map((trend) => ({ ...trend, middle: rounded(trend.middle), last: rounded(trend.last) })),
  );
console.log(failure ?? `No violation. The samples are in ${file}.`);
process.exit(failure ? 1 : 0);
