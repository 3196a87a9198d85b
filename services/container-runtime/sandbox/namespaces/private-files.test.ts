import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { privateKernelFiles } from "./private-files.ts";

test("the search of /proc passes over processes by name, since they may be gone when asked", () => {
  const proc = mkdtempSync(join(tmpdir(), "proc-"));
  onTestFinished(() => rmSync(proc, { recursive: true }));
  // A file, unlike a real process's entry, so that looking at it would show.
  for (const name of ["159", "kcore"]) writeFileSync(join(proc, name), "", { mode: 0o400 });
  mkdirSync(join(proc, "tty"), { mode: 0o700 });
  expect(privateKernelFiles(proc)).toEqual([join(proc, "kcore")]);
});
