// What an unprivileged user gets with one id, and then with the subordinate ids that `doctor` tells of.
import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { condaForgeWithLibraries } from "#toolbox/sources";
import { provide } from "#toolbox/provide";
import { TestCluster } from "../support/cluster.ts";
import { suiteFolder, writeFiles } from "../support/folders.ts";
import { pod, shellContainer } from "../support/objects.ts";
import { Space } from "../support/space.ts";
import { CAN_HAVE_ID_RANGE, UnprivilegedCluster } from "../support/unprivileged.ts";
import { kubectlInTerminal } from "../streams/clients.ts";

const CLAIM = {
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name: "data" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
};
const MOUNT = { volumeMounts: [{ name: "data", mountPath: "/data" }] };
const DATABASE = {
  securityContext: { runAsUser: 999, fsGroup: 999, fsGroupChangePolicy: "OnRootMismatch" },
  volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }],
};

async function expectTerminalToWork(cluster, context) {
  const args = ["run", "shell", "-it", "--rm", "--restart=Never", "--image=busybox"];
  const shell = await kubectlInTerminal(cluster, context, {}, ...args);
  await shell.shows(/pressing enter/);
  shell.type("tty; stty size; exit 3\r");
  await shell.shows(/^\/dev\/pts\/0\r\n30 100\r/m);
  expect(await shell.exited).toBe(3);
}

describe.skipIf(!CAN_HAVE_ID_RANGE)("an unprivileged user", () => {
  const cluster = new UnprivilegedCluster({ subordinateIds: false });
  const space = new Space(cluster);
  const idsLine = async () => (await cluster.kubedrill("doctor")).match(/^\w+ +user ids .*/m)[0];
  afterAll(() => cluster.dispose());

  test("with one id, hears from doctor and from a verdict what is not tried", async () => {
    await cluster.provideTools();
    expect(await idsLine()).toMatch(/^limited .*runAsUser, fsGroup.*; (run `sudo usermod|newuidmap must)/);
    const app = pod("app", shellContainer("sleep 1000"), { securityContext: { runAsUser: 5, fsGroup: 6 } });
    const drill = {
      cluster: { nodes: 1 },
      manifests: app,
      steps: [{ wait: { ready: "pod/app", timeout: "60s" } }, { expect: [{ restarts: 0 }] }],
    };
    writeFiles(cluster.home, { "drill.yaml": stringify(drill) });
    const { stdout, stderr } = await cluster.tryKubedrill(
      "run",
      join(cluster.home, "drill.yaml"),
      "--out",
      join(cluster.home, "reports"),
    );
    expect(stdout + stderr).toMatch(/pod\/\S*app: kubedrill cannot honour runAsUser, fsGroup: .*one user id/);
  });

  test("with one id, writes a volume, and has terminals", async (context) => {
    await cluster.up({ nodes: 1 });
    await space.apply(CLAIM);
    const script = "mkdir -m 700 /data/db; echo old >/data/db/rows; chown -R 5 /data/db; id -u";
    expect(await space.run("first", script, MOUNT, DATABASE)).toEqual(["999"]);
    await space.event("first", "NoEffect");
    await expectTerminalToWork(cluster, context);
    await cluster.kubedrill("down", "--keep");
  });

  test("with a range, keeps that volume, and has real owners", async () => {
    cluster.setUser({ subordinateIds: true });
    expect(await idsLine()).toMatch(/^ok /);
    await cluster.up({ nodes: 1 });
    const script = "echo new >>/data/db/rows; cat /data/db/rows; stat -c %u /data/db; chmod 700 /data/db";
    expect(await space.run("second", script, MOUNT, DATABASE)).toEqual(["old", "new", "999"]);
    expect(await space.events("second", "NoEffect")).toEqual([]);
  });

  test("runAsNonRoot refuses busybox, and `why` says so", async () => {
    await space.apply(pod("root", shellContainer("sleep 1000"), { securityContext: { runAsNonRoot: true } }));
    const { state } = await space.container("root", ({ state }) => state.waiting?.message);
    expect(state.waiting.reason).toBe("CreateContainerConfigError");
    expect((await cluster.tryKubedrill("why", "pod/root", "-n", space.name)).stdout).toContain("runAsUser");
  });

  test("`down` deletes what other ids own", async () => {
    const volumes = join(cluster.home, "default", "volumes");
    expect(statSync(join(volumes, readdirSync(volumes)[0])).uid).not.toBe(statSync(volumes).uid);
    await cluster.kubedrill("down", "--erase");
    expect(existsSync(join(cluster.home, "default"))).toBe(false);
  });
});

describe("conda-forge's crun", () => {
  const cacheFolder = suiteFolder();
  const cluster = new TestCluster();
  afterAll(() => cluster.dispose());

  test("runs containers, execs and terminals", async (context) => {
    const tool = { sources: [condaForgeWithLibraries("crun", "crun")], packages: {} };
    cluster.env.KUBEDRILL_CRUN = await provide("newest-crun", tool, { cacheFolder });
    await cluster.up({ nodes: 1 });
    const readinessProbe = {
      exec: { command: ["sh", "-c", "[ $(id -u) = 5 ]"] },
      periodSeconds: 1,
      timeoutSeconds: 20,
    };
    const spec = { shareProcessNamespace: true, securityContext: { runAsUser: 5 } };
    const space = await Space.of(
      cluster,
      pod("app", shellContainer("cat /proc/1/comm; sleep 1000", { readinessProbe }), spec),
    );
    await space.ready("app");
    expect(await space.log("app")).toBe("pause\n");
    await expectTerminalToWork(cluster, context);
  });
});
