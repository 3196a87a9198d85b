import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { PROJECT } from "../support/programs.ts";
import { drillWorkspace } from "./workspace.ts";

const RUNS = Array.from({ length: Number(process.env.DRILL_RUNS ?? 1) }, (_, run) => run + 1);
const names = readdirSync(join(PROJECT, "drills")).flatMap(
  (file) => /^(.*)\.drill\.yaml$/.exec(file)?.[1] ?? [],
);

describe.each(names)("%s", (name) => {
  test.for(RUNS)("shows its failure and then its fix, run %i", async () => {
    const { code, stdout } = await drillWorkspace(name).run();
    expect(code, stdout).toBe(0);
  });

  test("fails without its fix", async () => {
    const { code, stdout } = await drillWorkspace(name).run("--without-fix");
    expect(code, stdout).toBe(1);
  });
});
