// A soak: rounds of faults on one cluster, each followed by convergence; then both ways of ending it.
import { cpSync, existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { pods } from "#kube/resources";
import { waitFor } from "../support/wait.ts";
import { gapsOf } from "./checks/convergence.ts";
import { unexplainedDeaths } from "./checks/deaths.ts";
import { trendsOf } from "./checks/flatness.ts";
import { deposedWrites } from "./checks/leaders.ts";
import { leftovers } from "./checks/leftovers.ts";
import { runningTwice } from "./checks/placement.ts";
import { Findings } from "./findings.ts";
import { diskMibOf, hostState } from "./host.ts";
import { NoteKeeper } from "./note-keeper.ts";
import { linesOf, scheduleOf } from "./schedule.ts";
import { Storm } from "./storm.ts";
import { TIMEOUT, Subject } from "./subject.ts";
import { Watchers } from "./watchers.ts";
import { FIXTURES, NAMESPACE } from "./workloads.ts";

const FAULTS_PER_ROUND = 60;
const [SCAN_GAP_MS, SAMPLE_GAP_MS] = [500, 10_000];
const REQUESTS_PER_SECOND = 5;

/** Ends the run: nothing after it would mean anything. */
class Stuck extends Error {}

class Soak {
  samples = [];
  /** The schedules of the rounds that went wrong. */
  schedules = [];
  #stop = new AbortController();
  #companions = [];

  constructor(settings, say) {
    Object.assign(this, { settings, say, findings: new Findings(say), subject: new Subject(settings) });
    this.storm = new Storm(this.subject, this.findings);
  }

  async run() {
    const { subject, findings } = this;
    try {
      await subject.up();
      this.watchers = new Watchers(subject, findings, this.#stop.signal);
      this.#companions = [this.watchers.ended, new NoteKeeper(subject, findings, this.#stop.signal).ended];
      for (const [resource, object] of FIXTURES) await subject.create(resource, object);
      await this.#converge();
      await this.#rounds();
      await this.#endBothWays();
    } catch (error) {
      if (!(error instanceof Stuck)) findings.add("the run", [`${error.stack}\n${error.cause ?? ""}`]);
    }
    this.#stop.abort();
    if (findings.violations.length > 0) this.#keepEvidence();
    await subject.cluster.dispose();
    await Promise.all(this.#companions);
  }

  async #rounds() {
    const { seed, faults, minutes, spare, interrupt } = this.settings;
    this.startMs = performance.now();
    for (let round = 0; !interrupt?.aborted; round++) {
      const minutesGone = this.#minutesGone();
      if ((this.findings.counts.faults ?? 0) >= faults && minutesGone >= minutes) return;
      // Sparing starts early, so that the survivors have warmed up when their samples begin to count.
      const spared = spare || (minutes > 0 && minutesGone > minutes / 5);
      const left = minutes > 0 ? Infinity : faults - (this.findings.counts.faults ?? 0);
      await this.#round({ seed: seed + round, faults: Math.min(left, FAULTS_PER_ROUND), spare: spared });
    }
  }

  #minutesGone() {
    return (performance.now() - this.startMs) / 60_000;
  }

  async #round(round) {
    const { subject, findings } = this;
    const schedule = scheduleOf(round);
    const violationsBefore = findings.violations.length;
    const { isolation } = this.settings;
    const again = `make soak SEED=${round.seed} FAULTS=${round.faults} ISOLATION=${isolation}${round.spare ? " SPARE=1" : ""}`;
    this.schedules.push([`The round of seed ${round.seed} (${again}):`, ...linesOf(schedule)].join("\n"));

    const over = new AbortController();
    const scanning = this.#scan(over.signal);
    try {
      await Promise.all([this.storm.run(schedule), this.#load(schedule.endMs).catch(() => {})]);
      const seconds = await this.#converge();
      this.say(
        `seed ${round.seed}: converged in ${seconds} s; ${findings.counts.faults ?? 0} faults in ${this.#minutesGone().toFixed(1)} min`,
      );
    } finally {
      over.abort();
      await scanning;
      findings.add(
        "fencing",
        deposedWrites(this.storm.vacancies.splice(0), this.watchers.leadersWrites.splice(0)),
      );
      findings.add(
        "crashes",
        unexplainedDeaths(subject.logEntries("supervisor").filter(({ death }) => death)),
      );
    }
    findings.count("seeds");
    if (findings.violations.length === violationsBefore) this.schedules.pop();
  }

  async #scan(signal) {
    while (!signal.aborted) {
      this.findings.add("placement", runningTwice((await this.subject.processes()).containers));
      this.findings.count("process scans");
      if (performance.now() - this.startMs >= this.samples.length * SAMPLE_GAP_MS)
        this.samples.push(await this.subject.sample());
      await pause(SCAN_GAP_MS);
    }
  }

  /** It cannot start while the API server is down, and its requests may fail in a storm. */
  async #load(ms) {
    const result = await this.subject.cluster.load(NAMESPACE, "svc/web", {
      rate: REQUESTS_PER_SECOND,
      duration: `${ms}ms`,
    });
    this.findings.count("requests", result.sent);
    return result;
  }

  /** Gives the seconds that it took. */
  async #converge() {
    const startMs = performance.now();
    let gaps;
    const settled = async () => {
      this.lastState = await this.subject.state();
      gaps = gapsOf(this.lastState);
      if (gaps.length > 0) return false;
      const { sent, ok } = await this.#load(400);
      if (ok < sent) gaps = [`only ${ok} of ${sent} requests to web succeeded`];
      return ok === sent;
    };
    await waitFor("convergence", settled, { ...TIMEOUT, intervalMs: 700 }).catch((error) => {
      this.findings.add("convergence", error.cause ? [error.cause.message] : gaps);
      throw new Stuck();
    });
    for (const { metadata } of this.lastState.pods.filter(({ status }) => status.phase === "Failed")) {
      this.findings.count("failed pods");
      await this.subject.insist("a failed pod to go", (api) => api.delete(pods, metadata), 404);
    }
    return Math.round((performance.now() - startMs) / 1000);
  }

  async #endBothWays() {
    const { subject, findings } = this;
    this.logsMib = diskMibOf(subject.folder.logs);
    if (this.settings.minutes > 0) this.trends = trendsOf(this.samples);
    const growing = this.trends?.filter(({ flat }) => !flat) ?? [];
    findings.add(
      "flatness",
      growing.map(({ series, middle, last }) => `${series} went from ${middle} to ${last}`),
    );

    await this.#end("kill -9 of the supervisor", () => process.kill(subject.supervisorPid, "SIGKILL"));
    await subject.up();
    const audits = findings.counts.audits;
    await this.#converge();
    await waitFor("the notes to be read back", () => findings.counts.audits > audits + 1, TIMEOUT);
    if (findings.violations.length > 0) this.#keepEvidence();

    // After `down` the store is empty, by design.
    this.#stop.abort();
    await this.#end("down", () => subject.cluster.kubedrill("down"));
    await Promise.all(this.#companions);
    findings.add(
      "after down",
      subject.filesLeft().map((name) => `${name} is left`),
    );
    await subject.up();
    findings.add(
      "after down",
      (await subject.api.list(pods)).map(({ metadata }) => `pod ${metadata.name} is back`),
    );
  }

  /** Ends the cluster while parts of it are frozen, and so cannot help. */
  async #end(how, end) {
    const { subject } = this;
    for (const target of ["node/node-2", "container-runtime/node-3", "nats"])
      await subject.control.fault({ verb: "pause", target });
    await subject.processes();
    const held = {
      home: subject.cluster.home,
      processes: subject.family.members,
      sockets: subject.family.sockets(),
    };
    await end();
    let left;
    await waitFor("nothing to be left", () => (left = leftovers(held, hostState())).length === 0, {
      timeoutMs: 30_000,
    }).catch((error) => {
      this.findings.add(`after ${how}`, left ?? [error.cause.message]);
      throw new Stuck();
    });
  }

  #keepEvidence() {
    const { logs } = this.subject.folder;
    this.evidence ??= mkdtempSync(join(tmpdir(), "kubedrill-soak-"));
    if (existsSync(logs)) cpSync(logs, this.evidence, { recursive: true });
    writeFileSync(join(this.evidence, "state.json"), JSON.stringify(this.lastState ?? {}, null, 2));
  }
}

/** `failure` is undefined, or all that is needed to look into it. */
export async function soak(settings, say = () => {}) {
  const { seed } = settings;
  const run = new Soak({ minutes: 0, isolation: "namespaces", ...settings }, say);
  await run.run();
  const { findings, schedules, evidence, samples, trends, logsMib } = run;
  const failure = [
    `The soak of seed ${seed} failed. Its logs and last state are in ${evidence}.`,
    findings.violations.join("\n"),
    ...schedules,
  ].join("\n\n");
  return { counts: findings.counts, samples, trends, logsMib, failure: evidence && failure };
}
