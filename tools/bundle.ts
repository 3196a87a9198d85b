// Bundles each process into one file of dist/: a bundle starts faster than a tree of modules.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("..", import.meta.url));

/** Each `FOLDER/NAME/main.ts` becomes `dist/PREFIXNAME.cjs`. */
function mains(folder: string, prefix: string): { in: string; out: string }[] {
  if (!existsSync(join(root, folder))) return [];
  return readdirSync(join(root, folder))
    .map((name) => ({ in: join(root, folder, name, "main.ts"), out: prefix + name }))
    .filter((entry) => existsSync(entry.in));
}

await build({
  entryPoints: [
    ...mains("services", ""),
    ...mains("images", "images/"),
    ...mains(".", ""),
    ...mains("cli", ""),
    { in: join(root, "services/node-agent/hollow/main.ts"), out: "hollow-nodes" },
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
  logLevel: "warning",
});

/** A page's `main.tsx` becomes `dist/browser/NAME.js`, and the styles that it imports `NAME.css`. */
const PAGES = {
  report: "cli/drill/report/browser/main.tsx",
  dashboard: "services/dashboard/browser/main.tsx",
};

await build({
  entryPoints: Object.entries(PAGES)
    .map(([name, path]) => ({ in: join(root, path), out: name }))
    .filter((entry) => existsSync(entry.in)),
  outdir: join(root, "dist", "browser"),
  tsconfig: join(root, "tsconfig.browser.json"),
  bundle: true,
  target: "es2022",
  minify: true,
  logLevel: "warning",
});
