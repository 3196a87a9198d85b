// format-1.tar.gz is the folder of a one-node cluster after `down --keep`. Never remake it: every later version must open it.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { systemClock } from "#base/system-clock";
import { SupervisorClient } from "#client/supervisor-client";
import { StateFolder } from "#state/state-folder";
import { provideTool } from "#toolbox/provide";
import { headersOf } from "../access/accounts.ts";
import { apiClient } from "../support/api.ts";
import { TestCluster } from "../support/cluster.ts";
import { attempt, KUBEDRILL, PROJECT, run } from "../support/programs.ts";
import { waitFor } from "../support/wait.ts";

const cluster = new TestCluster();
let outputs;

beforeAll(async () => {
  const folder = join(cluster.home, "default");
  mkdirSync(folder);
  await run("tar", ["-xzf", `${PROJECT}test/store/format-1.tar.gz`, "-C", folder]);
  writeFileSync(
    join(folder, "supervisor.json"),
    JSON.stringify({ pid: process.pid, birth: "an earlier boot" }),
  );
  outputs = await Promise.all([1, 2, 3].map(() => cluster.kubedrill("up")));
  cluster.api = apiClient(cluster.kubeconfig);
});
afterAll(() => cluster.dispose());

test("of three ups at once over a dead supervisor's file, one starts the cluster", () => {
  expect(outputs.map((text) => text.includes("is already up")).sort()).toEqual([false, true, true]);
});

test("a folder of format 1 opens, with its objects, and its pods run again", async () => {
  expect((await cluster.api.get("configMaps", "greeting", "default")).data).toEqual({ text: "kept" });
  await waitFor(
    "an answer",
    async () => (await cluster.load("default", "svc/web", { rate: 10, duration: "300ms" })).ok,
  );
});

test("it gains what a pod needs to call the API", async () => {
  const { caCertificatePem } = JSON.parse(readFileSync(join(cluster.home, "default", "pki.json"), "utf8"));
  expect((await cluster.api.get("configMaps", "kube-root-ca.crt", "default")).data).toEqual({
    "ca.crt": caCertificatePem,
  });
  expect((await cluster.api.get("endpointSlices", "kubernetes", "default")).endpoints).toHaveLength(1);
  const headers = await headersOf(cluster.api, "default", "default");
  expect((await cluster.api.send("/apis", { headers })).status).toBe(200);
});

test("etcdctl gets, puts, watches and runs transactions", async () => {
  const etcdctl = (args, input) => run(KUBEDRILL, ["etcdctl", ...args], { env: cluster.env, input });
  const greeting = await etcdctl([
    "get",
    "--print-value-only",
    "/kubedrill/objects/configmaps/default/greeting",
  ]);
  expect(JSON.parse(greeting).data.text).toBe("kept");

  const { revision } = JSON.parse(await etcdctl(["put", "colour", "red", "-w", "json"])).header;
  const watcher = cluster.startKubedrill("etcdctl", "watch", "colour", `--rev=${revision}`);
  onTestFinished(() => watcher.stop());
  const txn = 'value("colour") = "red"\n\nput colour green\n\nget colour\n\n';
  expect(await etcdctl(["txn"], txn)).toMatch(/^SUCCESS/);
  expect(await etcdctl(["txn"], txn)).toMatch(/^FAILURE\s+colour\ngreen/);
  await waitFor("both changes", () => watcher.output === "PUT\ncolour\nred\nPUT\ncolour\ngreen\n");
});

test("the store's port is no use without its password", async () => {
  const handle = { name: "default", folder: new StateFolder(join(cluster.home, "default")) };
  const { url } = await new SupervisorClient(handle, systemClock()).openStore();
  const get = async (...flags) =>
    (
      await attempt(await provideTool("etcdctl"), [
        `--endpoints=${url}`,
        "--dial-timeout=20s",
        ...flags,
        "get",
        "colour",
      ])
    ).stderr;
  expect(await get()).toContain("missing or wrong credential");
  expect(await get("--user=root:guess")).toContain("authentication failed");
});
