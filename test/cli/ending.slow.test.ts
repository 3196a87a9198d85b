// A cluster ends cleanly, whenever and however it is ended.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { shellWord } from "#base/shell-word";
import { StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";
import { WEB_APP, drillWorkspace } from "../drills/workspace.ts";
import { ISOLATIONS, TestCluster } from "../support/cluster.ts";
import { deployment } from "../support/objects.ts";
import { processesWith, processTree, survivorsOf } from "../support/processes.ts";
import { KUBEDRILL, run } from "../support/programs.ts";
import { readyPods, waitFor } from "../support/wait.ts";

function newCluster() {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.dispose());
  return { cluster, folder: new StateFolder(join(cluster.home, "default")) };
}

const allEnd = (processes) => waitFor("every process to end", () => survivorsOf(processes).length === 0);
const erase = (folder) => rmSync(folder.path, { recursive: true, maxRetries: 10 });

describe.each(ISOLATIONS)("with isolation %s", (isolation) => {
  test("deleting the folder ends the cluster, and spares the one that takes its place", async () => {
    const { cluster, folder } = newCluster();
    await cluster.up({ isolation });
    await cluster.apply("old", deployment("web", { replicas: 3 }));
    await readyPods(cluster, "old", 3);
    const processes = processTree(liveContact(folder).pid);

    erase(folder);
    await cluster.up({ isolation });
    await allEnd(processes);
    await cluster.apply("new", deployment("web", { replicas: 3 }));
    await readyPods(cluster, "new", 3);
    expect(await cluster.api.list("pods", "old")).toEqual([]);
  });

  const MOMENTS = {
    "the supervisor has claimed the folder": (folder) => existsSync(folder.contact),
    "the store has opened": (folder) => existsSync(folder.store),
    "every component has started": (folder) => existsSync(folder.settings),
  };

  test.for(Object.keys(MOMENTS))("up says that it was stopped by a down once %s", async (moment) => {
    const { cluster, folder } = newCluster();
    // The sample cannot run on a tainted node, which keeps `up` waiting.
    const file = join(cluster.home, "cluster.yaml");
    writeFileSync(
      file,
      JSON.stringify({ isolation, nodes: [{ taints: [{ key: "a", effect: "NoSchedule" }] }] }),
    );
    const up = cluster.tryKubedrill("up", "--sample", "-f", file);
    await waitFor(moment, () => MOMENTS[moment](folder));
    expect(await cluster.kubedrill("down")).toContain("is down");
    expect(await up).toMatchObject({
      code: 2,
      stderr: "kubedrill: cluster default ended as it started: it was stopped\n",
    });
    expect([existsSync(folder.path), processesWith(folder.path)]).toEqual([false, []]);
  });

  test("up says that its folder was removed", async () => {
    const { cluster, folder } = newCluster();
    const up = cluster.tryKubedrill("up", "--isolation", isolation, "--nodes", "10");
    await waitFor("the claim", () => existsSync(folder.contact));
    erase(folder);
    expect(await up).toMatchObject({ code: 2, stderr: expect.stringContaining("its folder was removed") });
    await waitFor("every process to end", () => processesWith(folder.path).length === 0);
  });
});

test("after a crash, a bare down erases a cluster only if it was never kept", async () => {
  const { cluster, folder } = newCluster();
  const crash = async () => {
    await cluster.up({ nodes: 1 });
    const processes = processTree(liveContact(folder).pid);
    process.kill(liveContact(folder).pid, "SIGKILL");
    await allEnd(processes);
  };
  await crash();
  expect(await cluster.kubedrill("down")).toContain("are erased");
  expect(existsSync(folder.path)).toBe(false);

  await crash();
  await cluster.kubedrill("down", "--keep");
  await crash();
  expect(await cluster.kubedrill("down")).toContain("are kept");
  expect(existsSync(folder.store)).toBe(true);
});

describe("a run", () => {
  const longDrill = () =>
    drillWorkspace({
      ...WEB_APP,
      cluster: { nodes: 1 },
      steps: [{ load: { target: "svc/web", rate: 5 } }, { wait: "1s" }, { wait: "1s" }, { wait: "100s" }],
      expect: [{ restarts: 0 }],
    });

  async function expectReportAndNoCluster(workspace) {
    await waitFor("the run to end", () => processesWith(workspace.args[1]).length === 0);
    expect(workspace.records().map(({ error }) => error)).toEqual(["the run was interrupted"]);
    expect(workspace.clusters()).toEqual([]);
  }

  test("writes its report when its terminal closes", async () => {
    const workspace = longDrill();
    const terminal = spawn("script", ["--quiet", "--command", "bash --norc -i", "/dev/null"], {
      env: { ...process.env, ...workspace.env, HISTFILE: "/dev/null" },
    });
    let shown = "";
    terminal.stdout.on("data", (chunk) => (shown += chunk));
    terminal.stdin.write(`${[KUBEDRILL, ...workspace.args].map(shellWord).join(" ")}\n`);
    await waitFor("the load to start", () => shown.includes("svc/web"));
    terminal.kill("SIGKILL");
    await expectReportAndNoCluster(workspace);
  });

  test("writes its report, and does not exit with 0, when its reader leaves", async () => {
    const workspace = longDrill();
    const child = spawn(KUBEDRILL, workspace.args, { env: { ...process.env, ...workspace.env } });
    await once(child.stdout, "data");
    child.stdout.destroy();
    expect(await once(child, "exit")).toEqual([2, null]);
    await expectReportAndNoCluster(workspace);
  });

  test("that is killed as its cluster starts leaves nothing", async () => {
    const workspace = longDrill();
    const running = workspace.start();
    await waitFor("the supervisor", () => processesWith(workspace.home).length > 0);
    await running.stop("SIGKILL");
    await waitFor("the cluster to go", () => processesWith(workspace.home).length === 0);
    await run(KUBEDRILL, ["down"], { env: workspace.env });
    expect(workspace.clusters()).toEqual([]);
  });

  test("that is killed along with its supervisor has its folder removed by the next", async () => {
    const workspace = longDrill();
    const first = workspace.start();
    await waitFor("the load to start", () => first.output.includes("svc/web"));
    const [abandoned] = workspace.clusters();
    const processes = processTree(first.pid);
    process.kill(liveContact(new StateFolder(join(workspace.home, abandoned))).pid, "SIGKILL");
    await first.stop("SIGKILL");
    await allEnd(processes);
    expect(workspace.clusters()).toEqual([abandoned]);

    const second = workspace.start();
    await waitFor("the load to start", () => second.output.includes("svc/web"));
    expect(workspace.clusters()).toEqual([expect.not.stringContaining(abandoned)]);
    await second.stop("SIGINT");
  });
});
