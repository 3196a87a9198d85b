import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { forgetTrials, trialOf } from "./passed-trials.ts";

/** A trial of one program that has passed, with a cache and a PATH of its own. */
function passedTrial() {
  const folder = mkdtempSync(join(tmpdir(), "kubedrill-trials-"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(folder, { recursive: true });
  });
  const [program, bin] = [join(folder, "crun"), join(folder, "bin")];
  writeFileSync(program, "one");
  vi.stubEnv("XDG_CACHE_HOME", join(folder, "cache"));
  vi.stubEnv("PATH", bin);
  const trial = () => trialOf([program], "rules");
  expect(trial().hasPassed()).toBe(false);
  trial().notePass();
  expect(trial().hasPassed()).toBe(true);
  return { folder, program, bin, trial };
}

describe.runIf(process.platform === "linux")("a trial's pass", () => {
  test.each([
    [
      "its program is replaced",
      ({ program }) => {
        writeFileSync(`${program}.new`, "two");
        renameSync(`${program}.new`, program);
      },
    ],
    ["its program is removed", ({ program }) => rmSync(program)],
    ["a folder on PATH changes", ({ bin }) => mkdirSync(bin)],
    ["PATH changes", ({ folder }) => vi.stubEnv("PATH", folder)],
    ["other libraries are chosen", () => vi.stubEnv("LD_LIBRARY_PATH", "/opt/other")],
    ["the trials are forgotten", forgetTrials],
  ])("no longer counts once %s", (_name, change) => {
    const world = passedTrial();
    change(world);
    expect(world.trial().hasPassed()).toBe(false);
  });

  test("does not count for another input", () => {
    const { program } = passedTrial();
    expect(trialOf([program], "other rules").hasPassed()).toBe(false);
  });

  test("is not remembered, and is no error, if the cache cannot be written", () => {
    const { program, trial } = passedTrial();
    vi.stubEnv("XDG_CACHE_HOME", program);
    trial().notePass();
    expect(trial().hasPassed()).toBe(false);
  });
});
