// Measures `kubedrill check` against the catalogue: `npx tsx test/catalogue/main.ts`, after `make build`.
import { Worker } from "node:worker_threads";
import { Command, InvalidArgumentError } from "commander";
import { numberFrom } from "#input/flags";
import { runCatalogue } from "./runner.ts";
import { lineOf, scoreOf } from "./scoring.ts";
import { VARIANTS, variantsNamed } from "./variants.ts";

function chosen(text) {
  try {
    return variantsNamed(text.split(","));
  } catch ({ message }) {
    throw new InvalidArgumentError(message);
  }
}

const {
  only = VARIANTS,
  parallel,
  busy,
  out,
} = new Command("tsx test/catalogue/main.ts")
  .option("--only <NAMES>", "variants or topics, with commas between them", chosen)
  .option("--parallel <N>", "runs of check at once", numberFrom(1, 16, { whole: true }), 1)
  .option(
    "--busy <N>",
    "busy loops to run meanwhile, which allows inconclusive",
    numberFrom(0, 64, { whole: true }),
    0,
  )
  .option("--out <DIR>", "where to keep each run's manifests and reports")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

const interrupt = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupt.abort());

// The loops are threads, so they end with this process however it ends.
for (let count = 0; count < busy; count++) new Worker("for (;;);", { eval: true, execArgv: [] }).unref();

const verdicts = await runCatalogue(only, {
  parallel,
  out,
  busy: busy > 0,
  signal: interrupt.signal,
  onVerdict: (verdict) => console.log(lineOf(verdict)),
});
console.log(`\n${scoreOf(verdicts)}`);
if (interrupt.signal.aborted) console.log("The run was interrupted, so this score is not complete.");
process.exitCode = interrupt.signal.aborted ? 2 : Number(verdicts.some(({ mistake }) => mistake));
