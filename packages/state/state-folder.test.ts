import { spawnSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { UserError } from "#base/errors";
import { FakeClock } from "#base/fake-clock";
import { processStartTimeOf } from "#host/process-identity";
import { readJsonFile, StateFolder, writePrivateFile } from "./state-folder.ts";
import { claimCluster, liveContact } from "./supervisor-contact.ts";

function emptyFolder() {
  const path = mkdtempSync(join(tmpdir(), "kubedrill-state-"));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return new StateFolder(path);
}

function usedFolder() {
  const folder = emptyFolder();
  for (const path of [folder.logs, folder.store, folder.nodes, folder.kubectlCache]) mkdirSync(path);
  const { kubeconfig, contact, natsConfig, settings, speedHistory } = folder;
  for (const path of [kubeconfig, contact, natsConfig, settings, speedHistory]) writeFileSync(path, "{}");
  return folder;
}

const modeOf = (path) => statSync(path).mode & 0o777;

describe("clearing", () => {
  test("leaves nothing: no folder that a pod locked, no write that a crash cut short", () => {
    const folder = usedFolder();
    mkdirSync(join(folder.nodes, "locked/inner"), { recursive: true });
    chmodSync(join(folder.nodes, "locked"), 0);
    writeFileSync(`${folder.kubeconfig}.new`, "credential");
    folder.clear({ keepData: false });
    expect(existsSync(folder.path)).toBe(false);
  });

  test("can keep the data, but never the credentials", () => {
    const folder = usedFolder();
    folder.clear({ keepData: true });
    expect(readdirSync(folder.path).sort()).toEqual(["cluster.json", "logs", "nodes", "speed.json", "store"]);
  });

  test("can keep only the logs", () => {
    const folder = usedFolder();
    folder.clear({ keepData: false, keepLogs: true });
    expect(readdirSync(folder.path)).toEqual(["logs"]);
  });

  test("spares the user's files, beside it or behind a link", () => {
    const [folder, elsewhere] = [usedFolder(), emptyFolder()];
    for (const { path } of [folder, elsewhere]) writeFileSync(join(path, "notes.txt"), "mine");
    symlinkSync(elsewhere.path, join(folder.nodes, "link"));
    folder.clear({ keepData: false });
    expect([folder, elsewhere].map(({ path }) => readdirSync(path))).toEqual([["notes.txt"], ["notes.txt"]]);
  });
});

test("lists the components that have logs", () => {
  expect(emptyFolder().loggedComponents()).toEqual([]);
  const folder = usedFolder();
  for (const name of ["nats", "node-agent/node-1.eu"]) writeFileSync(folder.logOf(name), "");
  expect(folder.loggedComponents().sort()).toEqual(["nats", "node-agent/node-1.eu"]);
});

test("a private file is its owner's alone, whatever was there before", () => {
  const { settings } = usedFolder();
  writeFileSync(`${settings}.new`, "", { mode: 0o644 });
  writePrivateFile(settings, '{"speed":2}');
  expect([modeOf(settings), readJsonFile(settings)]).toEqual([0o600, { speed: 2 }]);
});

test("a missing file is no error, and a damaged one is named", () => {
  const { settings } = emptyFolder();
  expect(readJsonFile(settings)).toBeUndefined();
  writeFileSync(settings, "{");
  expect(() => readJsonFile(settings)).toThrow(UserError);
  expect(() => readJsonFile(settings)).toThrow(`cannot read ${settings}`);
});

describe("claiming a cluster", () => {
  const endpoint = { host: "127.0.0.1", port: 12_001, token: "secret" };
  const clock = new FakeClock();

  test("succeeds once, and leaves one private file", async () => {
    const folder = emptyFolder();
    expect(liveContact(folder)).toBeUndefined();
    expect([
      await claimCluster(folder, endpoint, clock),
      await claimCluster(folder, { ...endpoint, port: 1 }, clock),
    ]).toEqual([true, false]);
    expect(liveContact(folder)).toMatchObject({ ...endpoint, pid: process.pid });
    expect([readdirSync(folder.path), modeOf(folder.contact)]).toEqual([["supervisor.json"], 0o600]);
  });

  test.each([
    ["has exited", () => ({ pid: spawnSync("true").pid, birth: processStartTimeOf(process.pid) })],
    ["left its id to another process", () => ({ pid: process.pid, birth: "earlier" })],
  ])("takes over from a supervisor that %s", async (_name, previous) => {
    const folder = emptyFolder();
    writeFileSync(folder.contact, JSON.stringify(previous()));
    expect(liveContact(folder)).toBeUndefined();
    expect(await claimCluster(folder, endpoint, clock)).toBe(true);
    expect(liveContact(folder).token).toBe("secret");
  });

  const dead = JSON.stringify({ pid: process.pid, birth: "earlier" });

  test("yields to a rival that is halfway through taking over", async () => {
    const folder = emptyFolder();
    writeFileSync(folder.contact, dead);
    writeFileSync(
      `${folder.contact}.next`,
      JSON.stringify({ pid: process.pid, birth: processStartTimeOf(process.pid), token: "rival" }),
    );
    const claim = claimCluster(folder, endpoint, clock);
    await clock.advance(100);
    expect(liveContact(folder)).toBeUndefined();
    renameSync(`${folder.contact}.next`, folder.contact);
    await clock.advance(100);
    expect([await claim, liveContact(folder).token]).toEqual([false, "rival"]);
  });

  test("takes over from a rival that died halfway", async () => {
    const folder = emptyFolder();
    for (const path of [folder.contact, `${folder.contact}.next`]) writeFileSync(path, dead);
    expect(await claimCluster(folder, endpoint, clock)).toBe(true);
    expect(readdirSync(folder.path)).toEqual(["supervisor.json"]);
  });
});
