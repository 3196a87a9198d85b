import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, onTestFinished } from "vitest";

function scratchFolder(atEnd) {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-test-"));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A folder that goes with the test that is running. */
export const testFolder = () => scratchFolder(onTestFinished);

/** A folder for all the tests of a file or a `describe`. It outlasts the `afterAll` hooks declared later. */
export const suiteFolder = () => scratchFolder(afterAll);

/** `files` maps paths to texts. */
export function writeFiles(folder, files, options) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text, options);
  }
  return folder;
}
