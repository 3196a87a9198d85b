// The cluster on the servers of deploy/replicated: three of etcd and three of NATS, with TLS and passwords.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { provideTool } from "#toolbox/provide";
import { PortPool } from "#transport/port-pool";
import { TestCluster } from "../support/cluster.ts";
import { deployment } from "../support/objects.ts";
import { PROJECT, run } from "../support/programs.ts";
import { freshUsageSample, readyPods } from "../support/wait.ts";
import { acknowledgedWrites } from "../support/writes.ts";

const cluster = new TestCluster();
const file = (name) => join(cluster.home, name);
const ports = new PortPool();
let servers, settings, password;

beforeAll(async () => {
  const tools = await Promise.all(["etcd", "etcdctl", "nats-server"].map((name) => provideTool(name)));
  const taken = [];
  while (taken.length < 12) taken.push(await ports.take());
  const env = { PATH: [...tools.map(dirname), process.env.PATH].join(":"), PORTS: taken.join(" ") };
  servers = spawn(`${PROJECT}deploy/replicated/run-servers`, [cluster.home], {
    env,
    stdio: ["ignore", "pipe", "inherit"],
  });
  await Promise.race([once(servers.stdout, "data"), once(servers, "exit")]);
  settings = { ...parse(readFileSync(file("cluster.yaml"), "utf8")), nodes: 1, speed: 5 };
  password = readFileSync(file("password"), "utf8").trim();
  await cluster.up(settings);
});

afterAll(async () => {
  await cluster.dispose();
  if (servers.kill()) await once(servers, "exit");
});

const etcdEnv = () => ({
  ETCDCTL_ENDPOINTS: settings.store.urls.join(),
  ETCDCTL_CACERT: file("ca.crt"),
  ETCDCTL_CERT: file("client.crt"),
  ETCDCTL_KEY: file("client.key"),
  ETCDCTL_USER: "root",
  ETCDCTL_PASSWORD: password,
  ETCDCTL_DIAL_TIMEOUT: "20s",
});
const etcdctl = async (...args) => run(await provideTool("etcdctl"), args, { env: etcdEnv() });
const signal = (member, name) => process.kill(Number(readFileSync(file(`${member}.pid`), "utf8")), name);

test("runs pods with no store or bus of its own, and shows no secret", async () => {
  await cluster.apply("web", deployment("web", { replicas: 1 }));
  await readyPods(cluster, "web", 1);
  expect(await etcdctl("get", "--prefix", "--keys-only", "/kubedrill/objects/pods/web/")).toContain(
    "web/web-",
  );
  const { components } = await cluster.status();
  expect(components.filter(({ name }) => name === "nats" || name === "etcd-store")).toEqual([]);

  const folder = file("default");
  const texts = [
    ...components.flatMap(({ pid }) => (pid ? [`/proc/${pid}/cmdline`, `/proc/${pid}/environ`] : [])),
    ...readdirSync(join(folder, "logs")).map((log) => join(folder, "logs", log)),
    ...["cluster.json", "store/external.json"].map((name) => join(folder, name)),
  ].map((path) => readFileSync(path, "latin1"));
  expect(texts.filter((text) => text.includes(password))).toEqual([]);
});

test.concurrent.for([
  ["an etcd that is in use", {}, {}, "holds another kubedrill cluster"],
  ["a wrong etcd password", { passwordFile: "wrong" }, {}, "authentication failed"],
  ["an etcd of an unknown authority", { caFile: undefined }, {}, /cannot reach etcd.*certificate/s],
  ["a wrong NATS password", {}, { passwordFile: "wrong" }, /cannot use NATS.*Authorization/],
  ["a missing file", { keyFile: "absent" }, {}, "cannot read store.keyFile"],
])("refuses %s, and leaves nothing", async ([what, store, nats, message]) => {
  const name = what.replaceAll(" ", "-");
  writeFileSync(file("wrong"), "wrong");
  writeFileSync(
    file(`${name}.json`),
    JSON.stringify({ store: { ...settings.store, ...store }, nats: { ...settings.nats, ...nats } }),
  );
  const { code, stderr } = await cluster.tryKubedrill("up", "--name", name, "-f", file(`${name}.json`));
  expect(stderr).toMatch(message);
  expect([code, existsSync(join(file(name), "store"))]).toEqual([2, false]);
});

test("signs in again when etcd ends its session", async () => {
  await run(await provideTool("etcdctl"), ["user", "passwd", "root", "--interactive=false"], {
    env: etcdEnv(),
    input: password,
  });
  const body = JSON.stringify({ metadata: { name: "after" } });
  expect((await cluster.api.send("/api/v1/namespaces/web/configmaps", { method: "POST", body })).status).toBe(
    201,
  );
});

test("a frozen member and then a dead one of each lose no write, and no watcher misses one", async () => {
  const { writeMore, watcherCatchesUp, missingFrom } = await acknowledgedWrites(cluster, "writes");

  // The API server starts on the first member, and moves to the second.
  for (const [member, fault] of [
    ["etcd-1", "SIGSTOP"],
    ["etcd-2", "SIGKILL"],
  ]) {
    const during = writeMore(30);
    signal(member, fault);
    if (fault === "SIGKILL") signal("nats-1", fault);
    await during;
    if (fault === "SIGSTOP") signal(member, "SIGCONT");
    await writeMore(10);
  }

  await watcherCatchesUp();
  const stored = (
    await etcdctl("get", "--prefix", "--keys-only", "/kubedrill/objects/configmaps/writes/")
  ).split(/[/\n]/);
  expect(missingFrom(stored)).toEqual([]);
  await cluster.kubectl("scale", "-n", "web", "deploy/web", "--replicas=2");
  await readyPods(cluster, "web", 2);
  const { components } = await cluster.status();
  expect(components.find(({ name }) => name === "api-server").restarts).toBe(0);
});

test("usage samples, which only NATS carries, go on with one server left", async () => {
  signal("nats-2", "SIGKILL");
  await freshUsageSample(cluster, "node-1");
});

test("down --keep leaves the objects in etcd for either isolation, and down erases them", async () => {
  await cluster.kubedrill("down", "--keep");
  writeFileSync(file("own.yaml"), "nodes: 1");
  expect((await cluster.tryKubedrill("up", "-f", file("own.yaml"))).stderr).toContain(
    "were kept in the etcd at",
  );

  await cluster.up({ ...settings, isolation: "none" }, "--store", settings.store.urls.slice(1).join());
  expect((await cluster.api.get("deployments", "web", "web")).spec.replicas).toBe(2);
  await cluster.kubedrill("down");
  expect(await etcdctl("get", "--prefix", "--keys-only", "/kubedrill/")).toBe("");
});
