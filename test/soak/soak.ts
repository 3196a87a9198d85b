// A soak: rounds of faults on one cluster, each followed by convergence; then both ways of ending it.
import { cpSync, existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pods } from "#kube/resources";
import { waitFor, WaitTimeout } from "../support/wait.ts";
import { isLeftBehind, convergenceProblems } from "./checks/convergence.ts";
import { unexpectedExits } from "./checks/deaths.ts";
import { trendsOf } from "./checks/flatness.ts";
import { deposedWrites } from "./checks/leaders.ts";
import { lapsedFaults } from "./checks/lapses.ts";
import { leftovers } from "./checks/leftovers.ts";
import { runningTwice } from "./checks/placement.ts";
import { ConfigMapWriter } from "./config-map-writer.ts";
import { Findings } from "./findings.ts";
import { diskMibOf, hostState } from "./host.ts";
import { linesOf, scheduleOf } from "./schedule.ts";
import { ScheduleRunner } from "./schedule-runner.ts";
import { TIMEOUT, SoakCluster } from "./soak-cluster.ts";
import { Watchers } from "./watchers.ts";
import { FIXTURES, NAMESPACE } from "./workloads.ts";

const FAULTS_PER_ROUND = 60;
const SCAN_INTERVAL_MS = 500;
const SAMPLE_INTERVAL_MS = 10_000;
const REQUESTS_PER_SECOND = 5;

/** Thrown to end the run after a violation that would make all later checks meaningless. */
class FatalViolation extends Error {}

class Soak {
  samples = [];
  /** The schedules of the rounds that went wrong. */
  schedules = [];
  #stop = new AbortController();
  #backgroundTasks = [];

  constructor(settings, print) {
    Object.assign(this, {
      settings,
      print,
      findings: new Findings(print),
      cluster: new SoakCluster(settings),
    });
    this.runner = new ScheduleRunner(this.cluster, this.findings);
  }

  async run() {
    const { cluster, findings } = this;
    try {
      await cluster.up();
      this.watchers = new Watchers(cluster, findings, this.#stop.signal);
      this.#backgroundTasks = [
        this.watchers.ended,
        new ConfigMapWriter(cluster, findings, this.#stop.signal).ended,
      ];
      for (const [resource, object] of FIXTURES) await cluster.create(resource, object);
      await this.#converge();
      await this.#rounds();
      await this.#endBothWays();
    } catch (error) {
      if (!(error instanceof FatalViolation))
        findings.add("the run", [`${error.stack}\n${error.cause ?? ""}`]);
    }
    this.#stop.abort();
    if (findings.violations.length > 0) this.#saveLogs();
    await cluster.testCluster.dispose();
    await Promise.all(this.#backgroundTasks);
  }

  async #rounds() {
    const { seed, faults, minutes, spare, interrupt } = this.settings;
    this.startMs = performance.now();
    for (let round = 0; !interrupt?.aborted; round++) {
      const minutesGone = this.#minutesGone();
      if ((this.findings.counts.faults ?? 0) >= faults && minutesGone >= minutes) return;
      // Sparing starts early, so that the spared processes have warmed up when their samples begin to count.
      const spared = spare || (minutes > 0 && minutesGone > minutes / 5);
      const left = minutes > 0 ? Infinity : faults - (this.findings.counts.faults ?? 0);
      await this.#round({ seed: seed + round, faults: Math.min(left, FAULTS_PER_ROUND), spare: spared });
    }
  }

  #minutesGone() {
    return (performance.now() - this.startMs) / 60_000;
  }

  async #round(round) {
    const { cluster, findings } = this;
    const violationsBefore = findings.violations.length;
    const { isolation } = this.settings;
    const schedule = scheduleOf({ ...round, traffic: isolation !== "none" });
    const again = `make soak SEED=${round.seed} FAULTS=${round.faults} ISOLATION=${isolation}${round.spare ? " SPARE=1" : ""}`;
    this.schedules.push([`The round of seed ${round.seed} (${again}):`, ...linesOf(schedule)].join("\n"));

    const over = new AbortController();
    const scanning = this.#scan(over.signal);
    try {
      await Promise.all([this.runner.run(schedule), this.#load(schedule.endMs).catch(() => {})]);
      const seconds = await this.#converge();
      this.print(
        `seed ${round.seed}: converged in ${seconds} s; ${findings.counts.faults ?? 0} faults in ${this.#minutesGone().toFixed(1)} min`,
      );
    } finally {
      over.abort();
      await scanning;
      findings.add(
        "fencing",
        deposedWrites(this.runner.leaderlessPeriods.splice(0), this.watchers.leadersWrites.splice(0)),
      );
      findings.add("crashes", unexpectedExits(cluster.logEntries("supervisor").filter(({ death }) => death)));
      findings.add("traffic", lapsedFaults(cluster.logEntries("supervisor")));
    }
    findings.count("seeds");
    if (findings.violations.length === violationsBefore) this.schedules.pop();
  }

  async #scan(signal) {
    while (!signal.aborted) {
      this.findings.add("placement", runningTwice((await this.cluster.processes()).containers));
      this.findings.count("process scans");
      if (performance.now() - this.startMs >= this.samples.length * SAMPLE_INTERVAL_MS)
        this.samples.push(await this.cluster.sample());
      await sleep(SCAN_INTERVAL_MS);
    }
  }

  /** Sends load. A load cannot start while the API server is down, and its requests may fail during faults. */
  async #load(ms) {
    const result = await this.cluster.testCluster.load(NAMESPACE, "svc/web", {
      rate: REQUESTS_PER_SECOND,
      duration: `${ms}ms`,
    });
    this.findings.count("requests", result.sent);
    return result;
  }

  /** Waits until the cluster has converged, and returns the seconds that it took. */
  async #converge() {
    const startMs = performance.now();
    let problems;
    const settled = async () => {
      this.lastState = await this.cluster.state();
      problems = convergenceProblems(this.lastState);
      if (problems.length > 0) return false;
      const { sent, ok } = await this.#load(400);
      if (ok < sent) problems = [`only ${ok} of ${sent} requests to web succeeded`];
      return ok === sent;
    };
    await waitFor("convergence", settled, { ...TIMEOUT, intervalMs: 700 }).catch((error) => {
      if (!(error instanceof WaitTimeout)) throw error;
      this.findings.add("convergence", error.cause ? [error.cause.message] : problems);
      throw new FatalViolation();
    });
    for (const { metadata } of this.lastState.pods.filter(isLeftBehind)) {
      this.findings.count("failed pods");
      await this.cluster.retry("a failed pod to go", (api) => api.delete(pods, metadata), 404);
    }
    return Math.round((performance.now() - startMs) / 1000);
  }

  async #endBothWays() {
    const { cluster, findings } = this;
    this.logsMib = diskMibOf(cluster.folder.logs);
    if (this.settings.minutes > 0) this.trends = trendsOf(this.samples);
    const growing = this.trends?.filter(({ flat }) => !flat) ?? [];
    findings.add(
      "flatness",
      growing.map(({ series, middle, last }) => `${series} went from ${middle} to ${last}`),
    );

    await this.#end("kill -9 of the supervisor", () => process.kill(cluster.supervisorPid, "SIGKILL"));
    await cluster.up();
    const audits = findings.counts.audits;
    await this.#converge();
    await waitFor("the ConfigMaps to be read back", () => findings.counts.audits > audits + 1, TIMEOUT);
    if (findings.violations.length > 0) this.#saveLogs();

    // After `down` the store is empty, by design.
    this.#stop.abort();
    await this.#end("down", () => cluster.testCluster.kubedrill("down"));
    await Promise.all(this.#backgroundTasks);
    findings.add(
      "after down",
      cluster.filesLeft().map((name) => `${name} is left`),
    );
    await cluster.up();
    findings.add(
      "after down",
      (await cluster.api.list(pods)).map(({ metadata }) => `pod ${metadata.name} is back`),
    );
  }

  /** Ends the cluster while parts of it are paused, and so cannot clean up after themselves. */
  async #end(how, end) {
    const { cluster } = this;
    for (const target of ["node/node-2", "container-runtime/node-3", "nats"])
      await cluster.control.fault({ verb: "pause", target });
    await cluster.processes();
    const held = {
      home: cluster.testCluster.home,
      processes: cluster.processTree.members,
      sockets: cluster.processTree.sockets(),
    };
    await end();
    let left;
    const isClean = () => {
      left = leftovers(held, hostState());
      return left.length === 0;
    };
    await waitFor("nothing to be left", isClean, { timeoutMs: 30_000 }).catch((error) => {
      if (!(error instanceof WaitTimeout)) throw error;
      this.findings.add(`after ${how}`, left ?? [error.cause.message]);
      throw new FatalViolation();
    });
  }

  #saveLogs() {
    const { logs } = this.cluster.folder;
    this.savedLogs ??= mkdtempSync(join(tmpdir(), "kubedrill-soak-"));
    if (existsSync(logs)) cpSync(logs, this.savedLogs, { recursive: true });
    writeFileSync(join(this.savedLogs, "state.json"), JSON.stringify(this.lastState ?? {}, null, 2));
  }
}

/** Runs a soak. The result's `failure` is undefined, or a text with all that is needed to investigate. */
export async function soak(settings, print = () => {}) {
  const { seed } = settings;
  const run = new Soak({ minutes: 0, isolation: "namespaces", ...settings }, print);
  await run.run();
  const { findings, schedules, savedLogs, samples, trends, logsMib } = run;
  const failure = [
    `The soak of seed ${seed} failed. Its logs and last state are in ${savedLogs}.`,
    findings.violations.join("\n"),
    ...schedules,
  ].join("\n\n");
  return { counts: findings.counts, samples, trends, logsMib, failure: savedLogs && failure };
}
