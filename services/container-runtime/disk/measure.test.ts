import { randomBytes } from "node:crypto";
import { linkSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { measure } from "./measure.ts";

const MIB = 2 ** 20;

test("counts blocks in use, a hard link once, and nothing behind a link or left out", () => {
  const root = mkdtempSync(join(tmpdir(), "kubedrill-measure-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const at = (path) => join(root, path);
  for (const folder of ["inner", "other"]) {
    mkdirSync(at(folder));
    writeFileSync(at(`${folder}/data`), randomBytes(MIB));
  }
  linkSync(at("inner/data"), at("again"));
  symlinkSync(at("other"), at("link"));
  writeFileSync(at("sparse"), "");
  truncateSync(at("sparse"), 100 * MIB);

  const walk = measure([root, at("missing")], at("other"));
  let step = walk.next();
  while (!step.done) step = walk.next();
  expect(step.value.inodes).toBe(5);
  expect(step.value.bytes / MIB).toBeCloseTo(1, 1);
});
