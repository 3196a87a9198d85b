// Every other file in this folder re-exports one module of the product, with one of its exports made wrong.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { PROJECT } from "../../support/programs.ts";

const ORIGINAL = "?original";

/** Finds the module that a file re-exports with `export *`. */
const reExportedBy = (file) => /^export \* from "(.+)";$/m.exec(readFileSync(file, "utf8"))[1];

/** An esbuild plugin that gives `replacement` to every importer of the module that it re-exports, except itself. */
const substitute = (replacement) => ({
  name: "substitute",
  setup(bundler) {
    const specifier = reExportedBy(replacement);
    const original = createRequire(replacement).resolve(specifier);
    bundler.onResolve({ filter: /./ }, ({ importer, path }) =>
      importer === replacement && path === specifier ? { path: original, suffix: ORIGINAL } : undefined,
    );
    bundler.onLoad({ filter: /\.ts$/ }, ({ path, suffix }) =>
      path === original && suffix !== ORIGINAL
        ? { contents: `export * from ${JSON.stringify(replacement)};`, resolveDir: PROJECT }
        : undefined,
    );
  },
});

/** Bundles a service from its own `main.ts` into `outfile`, with the broken rule of this folder that `rule` names. */
export async function bundleWithBrokenRule(service, rule, outfile) {
  await build({
    entryPoints: [join(PROJECT, "services", service, "main.ts")],
    outfile,
    bundle: true,
    platform: "node",
    format: "cjs",
    supported: { "dynamic-import": false },
    plugins: [substitute(fileURLToPath(new URL(`${rule}.ts`, import.meta.url)))],
    logLevel: "error",
  });
}
