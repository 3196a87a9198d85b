// Part of `make lint`: holds the tree to the layers of .dependency-cruiser.js, and refuses cycles between folders.
import { cruise, format, type ICruiseResult } from "dependency-cruiser";
import extractOptions from "dependency-cruiser/config-utl/extract-depcruise-options";
import { folderCycles, type Import } from "./folder-cycles.ts";

const PRODUCT = ["cli", "images", "packages", "sdk", "services", "simulator"];

const { output } = await cruise(PRODUCT, await extractOptions("./.dependency-cruiser.js"));
const result = output as ICruiseResult;
if (result.summary.error > 0) console.error((await format(result, { outputType: "err-long" })).output);

const imports = result.modules
  .filter(({ source }) => !/\.(test|fixtures)\.ts$/.test(source))
  .flatMap(({ source, dependencies }) => dependencies.map(({ resolved }): Import => [source, resolved]));
const cycles = folderCycles(imports);
for (const [folder, cycle] of cycles) {
  console.error(`${folder} depends on itself:`);
  for (const [importer, imported] of cycle) console.error(`  ${importer} imports ${imported}`);
}
if (result.summary.error > 0 || cycles.size > 0) process.exitCode = 1;
