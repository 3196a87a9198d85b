import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { writeFiles } from "../support/folders.ts";
import { attempt, KUBEDRILL } from "../support/programs.ts";

const cluster = new TestCluster();
afterAll(() => cluster.dispose());

const file = join(cluster.home, "cluster.yaml");
writeFileSync(file, "nodes: 2\nsped: 10\n");

test.each([
  [["up", "--nodes", "many"], "It must be a whole number from 0 to 200."],
  [["up", "--speed", "0"], "It must be a number from 1 to 1000."],
  [["up", "--isolation", "docker"], "Allowed choices are namespaces, none."],
  [["up", "--node", "2"], "unknown option '--node'"],
  [["up", "-f", `${file}.missing`], "there is no such file"],
  [["up", "-f", file], `${file}:2: sped is not a known key; did you mean speed?`],
  [["up", "--name", "../elsewhere"], "cannot name a cluster"],
  [["metric", "set", "jobs", "many"], "must be a number or quantity"],
  [["metric", "set", "jobs", "1", "orders"], "must be a label, such as queue=orders"],
  [["metric", "set", "a/b", "1"], "must be a metric's name"],
  [["decisions", "deploy/web"], "must be hpa/NAME"],
  [["upp"], "Did you mean up?"],
  [["status"], "cluster default is not running; start it with `kubedrill up`"],
  [["kubectl", "get", "pods"], "is not running"],
  [["load", "http://example.com", "--rate", "1", "--duration", "1s"], "load goes only into the cluster"],
  [["load", "svc/web", "--rate", "1", "--duration", "30"], "a duration with a unit"],
])("%j says what is wrong, and starts nothing", async (args, message) => {
  const { code, stdout, stderr } = await cluster.tryKubedrill(...args);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(readdirSync(cluster.home)).toEqual(["cluster.yaml"]);
});

test("where no container can start, up and doctor name the cause", async () => {
  const tool = writeFiles(
    cluster.home,
    { crun: "#!/bin/sh\necho 'crun: no such option' >&2; exit 125\n" },
    { mode: 0o755 },
  );
  const env = { ...cluster.env, KUBEDRILL_CRUN: join(tool, "crun") };
  const broken = (...args) => attempt(KUBEDRILL, args, { env });
  const cause = "a trial container failed (crun: no such option)";
  const [up, doctor] = await Promise.all([broken("up", "--isolation", "namespaces"), broken("doctor")]);
  expect(up).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });
  expect(doctor.stdout.match(/^limited +namespaces +(.*)/m)?.[1]).toContain(cause);
});

test("where namespaces are refused, asking for them fails and the default does without", async () => {
  const programs = join(cluster.home, "programs");
  mkdirSync(programs);
  writeFileSync(join(programs, "unshare"), "#!/bin/sh\necho 'Operation not permitted' >&2\nexit 1\n", {
    mode: 0o755,
  });
  cluster.env.PATH = `${programs}:${process.env.PATH}`;

  const asked = await cluster.tryKubedrill("up", "--isolation", "namespaces");
  expect(asked).toMatchObject({ code: 2, stderr: expect.stringContaining("Operation not permitted") });

  const byDefault = await cluster.tryKubedrill("up", "--nodes", "1");
  expect(byDefault.stderr).toMatch(/^Using --isolation none: .*Operation not permitted.*to get them/);
  expect((await cluster.status()).isolation).toBe("none");
});
