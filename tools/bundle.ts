// Bundles each process into one file of dist/: a bundle starts faster than a tree of modules.
import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { licencesOf } from "./licences.ts";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Each `FOLDER/NAME/main.ts` becomes `dist/PREFIXNAME.cjs`. */
function mains(folder: string, prefix: string): { in: string; out: string }[] {
  return readdirSync(join(root, folder))
    .map((name) => ({ in: join(root, folder, name, "main.ts"), out: prefix + name }))
    .filter((entry) => existsSync(entry.in));
}

const processes = await build({
  entryPoints: [
    ...mains("services", ""),
    ...mains("images", "images/"),
    { in: join(root, "cli/main.ts"), out: "cli" },
    { in: join(root, "sdk/main.ts"), out: "api" },
    { in: join(root, "services/node-agent/hollow/main.ts"), out: "hollow-nodes" },
    { in: join(root, "services/container-runtime/trial/main.ts"), out: "container-trial" },
  ],
  outdir: join(root, "dist"),
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20.19",
  // CommonJS spares each process the start-up of Node's module loader.
  format: "cjs",
  // A script that warm-start compiles has no loader for import().
  supported: { "dynamic-import": false },
  // V8 keeps a script's text in memory, in every process.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  legalComments: "external",
  external: ["lmdb"],
  absWorkingDir: root,
  metafile: true,
  logLevel: "warning",
});

/** A page's `main.tsx` becomes `dist/browser/NAME.js`, and the styles that it imports `NAME.css`. */
const PAGES = {
  report: "packages/report/browser/main.tsx",
  dashboard: "services/dashboard/browser/main.tsx",
};

const pages = await build({
  entryPoints: Object.entries(PAGES).map(([name, path]) => ({ in: join(root, path), out: name })),
  outdir: join(root, "dist", "browser"),
  tsconfig: join(root, "tsconfig.browser.json"),
  bundle: true,
  target: "es2022",
  minify: true,
  absWorkingDir: root,
  metafile: true,
  logLevel: "warning",
});

/** The text that `kubectl explain` shows is generated from it. */
const DESCRIPTIONS_SOURCE = "node_modules/@kubernetes/client-node/package.json";

const inputs = [processes, pages].flatMap(({ metafile }) => Object.keys(metafile.inputs));
writeFileSync(
  join(root, "dist", "THIRD-PARTY-LICENSES.txt"),
  licencesOf(root, [...inputs, DESCRIPTIONS_SOURCE]),
);
