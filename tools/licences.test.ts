import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { licencesOf } from "./licences.ts";

function treeOf(files) {
  const root = mkdtempSync(join(tmpdir(), "kubedrill-licences-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  return root;
}

test("gives each bundled package once, with its licence and notice", () => {
  const root = treeOf({
    "node_modules/@a/b/package.json": { name: "@a/b", version: "1.0.0", license: "Apache-2.0" },
    "node_modules/@a/b/LICENSE.md": "terms\n",
    "node_modules/@a/b/NOTICE": "credit",
    "node_modules/@a/b/node_modules/c/package.json": { name: "c", version: "2.0.0", license: "MIT" },
    "node_modules/unused/package.json": { name: "unused", version: "3.0.0", license: "MIT" },
  });
  const files = [
    "cli/main.ts",
    "node_modules/@a/b/x.js",
    "node_modules/@a/b/lib/y.js",
    "node_modules/@a/b/node_modules/c/z.js",
  ];
  expect(licencesOf(root, files)).toBe(
    "==== @a/b 1.0.0 (Apache-2.0)\n\nterms\n\ncredit\n\n==== c 2.0.0 (MIT)\n",
  );
});

test("refuses a package with no licence", () => {
  const root = treeOf({ "node_modules/a/package.json": { name: "a", version: "1.0.0" } });
  expect(() => licencesOf(root, ["node_modules/a/index.js"])).toThrow("a has no licence");
});
