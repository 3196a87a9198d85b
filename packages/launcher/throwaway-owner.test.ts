import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { FakeClock } from "#base/fake-clock";
import { clusterNamed } from "#client/handle";
import { ownIdentity } from "#host/process-identity";
import { readJsonFile } from "#state/state-folder";
import { writeThrowawayOwner, removeAbandonedThrowaways } from "./throwaway-owner.ts";

const DAY_MS = 86_400_000;
const dead = { pid: spawnSync("true").pid };
const elsewhere = { ...dead, pidSpace: "another machine" };

test.for([
  { name: "keeps one whose owner lives", owner: {}, days: 30, stays: true },
  { name: "removes one whose owner has died", owner: dead, stays: false },
  { name: "leaves one to its living supervisor", owner: dead, supervisor: ownIdentity(), stays: true },
  { name: "keeps one whose owner is on another machine", owner: elsewhere, days: 6, stays: true },
  { name: "removes that after a week", owner: elsewhere, days: 8, stays: false },
  { name: "keeps a cluster that is no throwaway", owner: undefined, days: 30, stays: true },
])("$name", ({ owner, supervisor, days = 0, stays }) => {
  const home = mkdtempSync(join(tmpdir(), "kubedrill-home-"));
  vi.stubEnv("KUBEDRILL_HOME", home);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(home, { recursive: true });
  });
  writeFileSync(join(home, "a-file-of-the-user"), "");
  const [{ folder }, clock] = [clusterNamed("drill-0a1b2c3d"), new FakeClock()];
  writeThrowawayOwner(folder, clock);
  const sinceMs = clock.now().epochMs - days * DAY_MS;
  writeFileSync(folder.owner, JSON.stringify({ ...readJsonFile(folder.owner), sinceMs, ...owner }));
  if (!owner) rmSync(folder.owner);
  if (supervisor) writeFileSync(folder.contact, JSON.stringify(supervisor));

  removeAbandonedThrowaways(clock);
  expect(existsSync(folder.path)).toBe(stays);
});
