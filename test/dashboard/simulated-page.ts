// The page's real process, fed by a simulated cluster that runs at the pace of real time.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as pause } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { realMs } from "#base/time";
import * as resources from "#kube/resources";
import { LoadUpdates } from "#proto/load";
import { start } from "../../services/dashboard/start.ts";
import { LoadLog } from "../../services/supervisor/load/load-log.ts";
import { SimulatedDriver } from "../../simulator/driver/simulated-driver.ts";
import { PROJECT } from "../support/programs.ts";

const TICK_MS = 20;

/** Adds what only a live supervisor has: the log of loads, and reports of calls, which the test supplies. */
function controlOf({ control, clock }, callsPerSecond) {
  const log = new LoadLog();
  const takenAtMs = {};
  let loadCount = 0;
  return Object.assign(Object.create(control), {
    async *load(written, signal) {
      const plan = { ...written, id: `load-${++loadCount}` };
      try {
        for await (const progress of control.load(plan, signal)) {
          log.note(plan, progress);
          yield progress;
        }
      } finally {
        log.end(plan.id);
      }
    },
    async setLoadRate(id, rate) {
      await control.setLoadRate(id, rate);
      log.noteRate(id, rate);
    },
    async loadsAfter(cursor) {
      control.splitLoadResults();
      return new LoadUpdates(log.after(cursor));
    },
    async takeCalls(component) {
      const nowMs = clock.monotonicMs();
      const overMs = nowMs - (takenAtMs[component] ?? nowMs);
      takenAtMs[component] = nowMs;
      const calls = (callsPerSecond[component] ?? []).map((call) => ({
        failures: {},
        open: 0,
        ...call,
        count: (call.count * overMs) / 1000,
      }));
      return { overMs, calls };
    },
  });
}

/** A port that leads to the server. While it is frozen it keeps what it gets, as a process that is stopped does. */
async function frontOf(server) {
  const sockets = new Set();
  let isFrozen = false;
  const front = createServer((near) => {
    const far = connect(server.address().port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("data", (data) => to.write(data)).on("close", () => to.end());
      from.on("error", () => {});
      if (isFrozen) from.pause();
    }
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  return {
    port: front.address().port,
    setFrozen(frozen) {
      isFrozen = frozen;
      for (const socket of sockets) socket[frozen ? "pause" : "resume"]();
    },
    close() {
      front.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Starts a cluster for the running test. Its page's process starts with `serve`, as at a first visit. */
export async function simulatedPage(settings = {}) {
  const cluster = await new SimulatedDriver({ skipsNothing: true }).start({ namePrefix: "page", settings });
  const { api, clock } = cluster;
  cluster.stopClock();
  let isRunning = true;
  const pacing = (async () => {
    for (let lastMs = performance.now(); isRunning; await pause(TICK_MS)) {
      const elapsedMs = performance.now() - lastMs;
      lastMs += elapsedMs;
      await cluster.runUntil(clock.sleep(realMs(Math.ceil(elapsedMs))));
    }
  })();
  onTestFinished(async () => {
    isRunning = false;
    await pacing;
    await cluster.dispose();
  });
  /** The calls that each of `proxy` and `ingress` reports, with a `count` for each second. */
  const calls = {};
  const control = controlOf(cluster, calls);

  async function apply(namespace, ...objects) {
    const all = [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }, ...objects];
    for (const object of all) {
      const resource = Object.values(resources).find(
        ({ kind, apiVersion }) => kind === object.kind && apiVersion === object.apiVersion,
      );
      const name = { name: object.metadata.name, ...(resource.namespaced && { namespace }) };
      await api.patch(resource, name, object, { type: "apply" });
    }
  }

  async function serve() {
    const launch = {
      token: "secret",
      assetsDirectory: `${PROJECT}dist/browser`,
      cluster: { name: "default", isolation: "namespaces", netfilter: {} },
    };
    const server = start({ ...testDeps(clock), api, control, launch, reportIdle() {} });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const front = await frontOf(server);
    onTestFinished(() => {
      front.close();
      server.close();
    });
    return { url: `http://127.0.0.1:${front.port}/?token=secret`, setFrozen: front.setFrozen };
  }
  return { api, control, calls, apply, serve };
}
