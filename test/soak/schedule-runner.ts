// Carries out a round's schedule.
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "#base/errors";
import { signal } from "#host/signal";
import { horizontalPodAutoscalers, jobs, leases, pods } from "#kube/resources";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { waitFor } from "../support/wait.ts";
import { revisionOf } from "./checks/history.ts";
import { TIMEOUT } from "./soak-cluster.ts";
import { job, NAMESPACE, WORKLOADS } from "./workloads.ts";

/** How long a deposed leader is given to try its writes. A standby waits 6 s before it takes a silent holder's Lease. */
const LEADERLESS_MS = 1500;

/** A group may have no leader, and a target cannot be found while the API is down or it is being replaced. */
const EXPECTED_REFUSAL =
  /leader|cannot find the pods|cannot reach the API server|^api-server |there is no (Deployment|StatefulSet)/;

export class ScheduleRunner {
  /** The ranges of revisions in which a group had no leader. See `deposedWrites`. */
  leaderlessPeriods = [];
  #jobs = 0;

  constructor(cluster, findings) {
    Object.assign(this, { cluster, findings });
  }

  /** Resolves when the last step is done. The supervisor ends each fault when its time is up. */
  async run({ faults, changes }) {
    const underWay = [];
    let changing = Promise.resolve();
    let nowMs = 0;
    for (const step of [...faults, ...changes].sort((a, b) => a.atMs - b.atMs)) {
      await sleep(step.atMs - nowMs);
      nowMs = step.atMs;
      // Faults overlap, but workload changes are made one after another.
      if (changes.includes(step)) changing = changing.then(() => this.#change(step));
      underWay.push(changes.includes(step) ? changing : this.#applyFault(step));
      // A failure is thrown below.
      underWay.at(-1).catch(() => {});
      if (changes.includes(step)) await this.#untilApiAndStoreHaveStarted();
    }
    await Promise.all(underWay);
  }

  /** On a busy host these two take long to start, and faults done to a cluster without them prove little. */
  #untilApiAndStoreHaveStarted() {
    const isStarting = ({ name, state }) =>
      ["api-server", "etcd-store"].includes(name) && state === "starting";
    const hasStarted = async () => !(await this.cluster.control.status()).components.some(isStarting);
    return waitFor("the store and the API server to start", hasStarted, TIMEOUT);
  }

  /** A fault that changes nothing, such as killing what is already down, is not counted. */
  async #applyFault(fault) {
    const { verb, target } = fault;
    const act = { crash: () => this.#crash(target), depose: () => this.#depose(target) }[verb];
    if (!(await (act ? act() : this.#requestFault(fault)))) return;
    this.findings.count("faults");
    this.findings.count(`faults: ${verb}`);
    if (fault.options) this.findings.count("faults on traffic");
  }

  async #requestFault({ verb, target, forMs, amount, options }) {
    try {
      return (
        (await this.cluster.control.fault({ verb, target, namespace: NAMESPACE, forMs, amount, options }))
          .length > 0
      );
    } catch (error) {
      if (error instanceof UserError && EXPECTED_REFUSAL.test(error.message)) return false;
      this.findings.add("faults", [`${verb} ${target} failed: ${error.message}`]);
      return false;
    }
  }

  /** Kills a process without the supervisor's knowledge. */
  async #crash(target) {
    const { components } = await this.cluster.control.status();
    const { pid } = components.find(({ name }) => name === target);
    if (pid) signal(pid, "SIGKILL");
    return Boolean(pid);
  }

  /** Pauses a leader, takes its Lease, creates work for it, and resumes it. */
  async #depose(group) {
    const { api } = this.cluster;
    const name = { namespace: "kube-system", name: LEASE_OF_GROUP[group] };
    const setHolder = ({ metadata: { resourceVersion }, spec }, holderIdentity) =>
      api.patch(leases, name, {
        metadata: { resourceVersion },
        spec: { holderIdentity, leaseTransitions: (spec.leaseTransitions ?? 0) + 1 },
      });
    const leader = `${group}/leader`;
    if (!(await this.#requestFault({ verb: "pause", target: leader, forMs: 5000 }))) return false;
    const taken = await api
      .get(leases, name)
      .then((lease) => setHolder(lease, "soak"))
      .catch(() => undefined);
    await (group === "hpa" ? this.#retuneAutoscaler() : this.#addJob(1));
    await sleep(300);
    await this.#requestFault({ verb: "resume", target: leader });
    await sleep(LEADERLESS_MS);
    // This succeeds only if nobody has written the Lease in between.
    const released = taken && (await setHolder(taken, "").catch(() => undefined));
    if (released) {
      this.leaderlessPeriods.push({ group, from: revisionOf(taken), to: revisionOf(released) });
      this.findings.count("leaderless periods");
    }
    return true;
  }

  #retuneAutoscaler() {
    const target = { type: "Utilization", averageUtilization: 50 + (this.#jobs++ % 40) };
    const patch = { spec: { metrics: [{ type: "Resource", resource: { name: "cpu", target } }] } };
    return this.cluster.retry("a changed autoscaler", (api) =>
      api.patch(horizontalPodAutoscalers, { namespace: NAMESPACE, name: "web" }, patch),
    );
  }

  #addJob(completions) {
    return this.cluster.create(jobs, job(`job-${++this.#jobs}`, completions));
  }

  async #change({ verb, target, amount }) {
    const { cluster } = this;
    const { resource, object } = WORKLOADS[target] ?? {};
    const name = { namespace: NAMESPACE, name: target };
    const retry = (call, ...acceptedCodes) => cluster.retry(`${verb} ${target}`, call, ...acceptedCodes);
    const patch = (spec) => retry((api) => api.patch(resource, name, { spec }));
    await {
      job: () => this.#addJob(amount),
      scale: () => patch({ replicas: amount }),
      roll: () => patch({ template: { metadata: { annotations: { version: String(amount) } } } }),
      "delete-pod": () =>
        retry(async (api) => {
          const own = (await api.list(pods)).filter(({ metadata }) => metadata.labels.app === target);
          if (own.length > 0) await api.delete(pods, own[amount % own.length].metadata);
        }, 404),
      replace: async () => {
        await retry((api) => api.delete(resource, name), 404);
        await cluster.create(resource, object);
      },
    }[verb]();
    this.findings.count("workload changes");
  }
}
