import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { seededRandom } from "#base/random";
import { LowerLayers } from "./lower-layers.ts";

const NAMES = ["a", "b"];
const DEPTH = 3;

/** Writes a random tree, and gives it as nested objects. A link leads to a folder that has both names. */
function writeTree(random, file, linked, depth = 0) {
  const kind =
    depth === 0 ? "folder" : ["folder", "folder", "folder", "file", "link", "none"][random.below(6)];
  if (kind === "none") return undefined;
  if (kind === "file") writeFileSync(file, "");
  if (kind === "link") symlinkSync(linked, file);
  if (kind !== "folder") return { file };
  mkdirSync(file);
  const names = depth < DEPTH ? NAMES : [];
  const children = names.map((name) => [name, writeTree(random, join(file, name), linked, depth + 1)]);
  return { file, children: Object.fromEntries(children) };
}

/** Lays one tree over another, as overlayfs does. */
function merge(lower, upper) {
  if (!upper?.children || !lower?.children) return upper ?? lower;
  const children = NAMES.map((name) => [name, merge(lower.children[name], upper.children[name])]);
  return { file: upper.file, children: Object.fromEntries(children) };
}

const pathsOf = (depth) =>
  depth === 0 ? [] : NAMES.flatMap((name) => [[name], ...pathsOf(depth - 1).map((rest) => [name, ...rest])]);

test.each(["/", "/usr/share"])("the layers of an overlay at %s show what merging them whole would", (top) => {
  const folder = mkdtempSync(join(tmpdir(), "kd-layers-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const linked = join(folder, "linked");
  for (const name of NAMES) mkdirSync(join(linked, name), { recursive: true });
  for (let seed = 1; seed <= 25; seed++) {
    const random = seededRandom(seed);
    const folders = [0, 1, 2].map((index) => join(folder, `${seed}-${index}`));
    const merged = folders.map((each) => writeTree(random, each, linked)).reduceRight(merge);
    const layers = new LowerLayers(top, folders);
    for (const parts of seed % 2 ? pathsOf(DEPTH) : pathsOf(DEPTH).reverse()) {
      const wanted = parts.reduce((entry, name) => entry?.children?.[name], merged);
      expect(layers.at(join(top, ...parts))?.file, `seed ${seed}`).toBe(wanted?.file);
    }
  }
});
