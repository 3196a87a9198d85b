import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { readDrills } from "./read-drill.ts";

/** A folder for one test file's drills and manifests. */
export function drillFolder() {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-drill-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const write = (name, content) => (writeFileSync(join(folder, name), content), join(folder, name));
  const read = (text, options?) => readDrills(write("a.drill.yaml", text), options);
  return { folder, write, read };
}
