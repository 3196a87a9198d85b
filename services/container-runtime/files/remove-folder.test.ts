import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { removeFolder } from "./remove-folder.ts";

test.each([3, 300])(
  "a tree of %i files goes, with its locked folders and without what it links to",
  async (count) => {
    const scratch = mkdtempSync(join(tmpdir(), "kubedrill-remove-"));
    onTestFinished(() => removeFolder(scratch));
    const [tree, outside] = ["tree", "outside"].map((name) => join(scratch, name));
    for (const folder of [join(tree, "locked"), outside]) mkdirSync(folder, { recursive: true });
    for (let index = 0; index < count; index++) writeFileSync(join(tree, "locked", `${index}`), "");
    writeFileSync(join(outside, "kept"), "");
    symlinkSync(outside, join(tree, "link"));
    chmodSync(join(tree, "locked"), 0);

    expect(await removeFolder(tree)).toBe(true);
    expect([existsSync(tree), readdirSync(outside)]).toEqual([false, ["kept"]]);
    expect(await removeFolder(tree)).toBe(true);
  },
);
