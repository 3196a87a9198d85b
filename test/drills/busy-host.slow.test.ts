import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { testFolder } from "../support/folders.ts";
import { deployment, service } from "../support/objects.ts";
import { attempt, KUBEDRILL } from "../support/programs.ts";

const CPU = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))[1];

/** Runs a drill on one CPU, which that many busy loops share. */
async function runBeside(loops, drill) {
  const folder = testFolder();
  writeFileSync(join(folder, "busy.drill.yaml"), stringify({ cluster: { nodes: 1 }, ...drill }));
  for (let count = 0; count < loops; count++) {
    const loop = spawn("taskset", ["-c", CPU, "timeout", "600", "sh", "-c", "while :; do :; done"], {
      stdio: "ignore",
    });
    onTestFinished(() => void loop.kill());
  }
  const args = ["-c", CPU, KUBEDRILL, "run", join(folder, "busy.drill.yaml"), "--out", folder];
  return attempt("taskset", args, { env: { KUBEDRILL_HOME: join(folder, "home") }, timeout: 600_000 });
}

test("a recovery that only the host made slow is inconclusive", async () => {
  const { code, stdout } = await runBeside(12, {
    manifests: [deployment("web", { replicas: 1 })],
    steps: [{ delete: { target: "deploy/web", pods: 1 } }, { wait: { ready: "deploy/web" } }],
    expect: [{ timeToRecover: "400ms" }],
  });
  expect([0, 3], stdout).toContain(code);
});

test("a busy host does not excuse the requests that exiting pods refuse", async () => {
  const { code, stdout } = await runBeside(2, {
    cluster: { nodes: 1, routingDelay: "3s" },
    manifests: [deployment("web", { replicas: 2 }), service("web")],
    steps: [{ load: { target: "svc/web", rate: 20 } }, { delete: { target: "deploy/web", pods: 1 } }],
    expect: [{ failedRequests: 0 }],
  });
  expect(code, stdout).toBe(1);
  expect(stdout).toContain("lifecycle.preStop");
});

test("a host with no CPU free does not excuse a pod that only waits for its own timer", async () => {
  const { code, stdout } = await runBeside(2, {
    cluster: { nodes: 1, images: [{ match: "*", standIn: { startup: "22s" } }] },
    waitForReady: false,
    manifests: [deployment("web", { replicas: 1 })],
    steps: [{ wait: { ready: "deploy/web", timeout: "15s" } }],
    expect: [{ restarts: 0 }],
  });
  expect(code, stdout).toBe(1);
});

test("a queue that only the host made grow fails no bound on latency", async () => {
  const { code, stdout } = await runBeside(6, {
    cluster: { nodes: 1, images: [{ match: "*", standIn: { cpuPerRequest: "10ms" } }] },
    manifests: [deployment("web", { replicas: 1 }), service("web")],
    steps: [{ load: { target: "svc/web", rate: 60, duration: "6s", timeout: "30s" } }],
    expect: [{ latency: "500ms" }],
  });
  expect([0, 3], stdout).toContain(code);
});
