// Carries out a round's schedule.
import { setTimeout as pause } from "node:timers/promises";
import { UserError } from "#base/errors";
import { signal } from "#host/signal";
import { horizontalPodAutoscalers, jobs, leases, pods } from "#kube/resources";
import { waitFor } from "../support/wait.ts";
import { revisionOf } from "./checks/history.ts";
import { TIMEOUT } from "./subject.ts";
import { job, NAMESPACE, WORKLOADS } from "./workloads.ts";

const LEASES = { controllers: "kube-controller-manager", scheduler: "kube-scheduler", hpa: "kubedrill-hpa" };
/** How long a deposed leader gets to do harm. A standby waits 6 s before it takes a silent holder's Lease. */
const VACANCY_MS = 1500;

export class Storm {
  /** See `deposedWrites`. */
  vacancies = [];
  #jobs = 0;

  constructor(subject, findings) {
    Object.assign(this, { subject, findings });
  }

  /** Resolves when the last step is done. The supervisor ends each fault when its time is up. */
  async run({ faults, changes }) {
    const underWay = [];
    let changing = Promise.resolve();
    let nowMs = 0;
    for (const step of [...faults, ...changes].sort((a, b) => a.atMs - b.atMs)) {
      await pause(step.atMs - nowMs);
      nowMs = step.atMs;
      if (faults.includes(step)) underWay.push(this.#inflict(step));
      else underWay.push((changing = changing.then(() => this.#change(step))));
      // A failure is thrown below.
      underWay.at(-1).catch(() => {});
      if (changes.includes(step)) await this.#untilCoreHasStarted();
    }
    await Promise.all(underWay);
  }

  /** On a busy host the core takes long to start, and faults done to a cluster without one prove little. */
  #untilCoreHasStarted() {
    const isStarting = ({ name, state }) =>
      ["api-server", "etcd-store"].includes(name) && state === "starting";
    const hasStarted = async () => !(await this.subject.control.status()).components.some(isStarting);
    return waitFor("the store and the API server to start", hasStarted, TIMEOUT);
  }

  /** A fault that changes nothing, such as killing the dead, is not counted. */
  async #inflict(fault) {
    const { verb, target } = fault;
    const act = { crash: () => this.#crash(target), depose: () => this.#depose(target) }[verb];
    if (!(await (act ? act() : this.#order(fault)))) return;
    this.findings.count("faults");
    this.findings.count(`faults: ${verb}`);
  }

  async #order({ verb, target, forMs, amount }) {
    try {
      return (await this.subject.control.fault({ verb, target, forMs, amount })).length > 0;
    } catch (error) {
      if (error instanceof UserError && /leader/.test(error.message)) return false;
      this.findings.add("faults", [`${verb} ${target} failed: ${error.message}`]);
      return false;
    }
  }

  /** A death that nobody asked the supervisor for. */
  async #crash(target) {
    const { components } = await this.subject.control.status();
    const { pid } = components.find(({ name }) => name === target);
    if (pid) signal(pid, "SIGKILL");
    return Boolean(pid);
  }

  /** Freezes a leader, takes its Lease, leaves it work, and wakes it. */
  async #depose(group) {
    const { api } = this.subject;
    const name = { namespace: "kube-system", name: LEASES[group] };
    const hand = ({ metadata: { resourceVersion }, spec }, holderIdentity) =>
      api.patch(leases, name, {
        metadata: { resourceVersion },
        spec: { holderIdentity, leaseTransitions: (spec.leaseTransitions ?? 0) + 1 },
      });
    const leader = `${group}/leader`;
    if (!(await this.#order({ verb: "pause", target: leader, forMs: 5000 }))) return false;
    const taken = await api
      .get(leases, name)
      .then((lease) => hand(lease, "soak"))
      .catch(() => undefined);
    await (group === "hpa" ? this.#retuneAutoscaler() : this.#addJob(1));
    await pause(300);
    await this.#order({ verb: "resume", target: leader });
    await pause(VACANCY_MS);
    // This succeeds only if nobody has written the Lease in between.
    const released = taken && (await hand(taken, "").catch(() => undefined));
    if (released) {
      this.vacancies.push({ group, from: revisionOf(taken), to: revisionOf(released) });
      this.findings.count("vacancies");
    }
    return true;
  }

  #retuneAutoscaler() {
    const target = { type: "Utilization", averageUtilization: 50 + (this.#jobs++ % 40) };
    const patch = { spec: { metrics: [{ type: "Resource", resource: { name: "cpu", target } }] } };
    return this.subject.insist("a changed autoscaler", (api) =>
      api.patch(horizontalPodAutoscalers, { namespace: NAMESPACE, name: "web" }, patch),
    );
  }

  #addJob(completions) {
    return this.subject.create(jobs, job(`job-${++this.#jobs}`, completions));
  }

  async #change({ verb, target, amount }) {
    const { subject } = this;
    const { resource, object } = WORKLOADS[target] ?? {};
    const name = { namespace: NAMESPACE, name: target };
    const insist = (call, ...settled) => subject.insist(`${verb} ${target}`, call, ...settled);
    const patch = (spec) => insist((api) => api.patch(resource, name, { spec }));
    await {
      job: () => this.#addJob(amount),
      scale: () => patch({ replicas: amount }),
      roll: () => patch({ template: { metadata: { annotations: { version: String(amount) } } } }),
      "delete-pod": () =>
        insist(async (api) => {
          const own = (await api.list(pods)).filter(({ metadata }) => metadata.labels.app === target);
          if (own.length > 0) await api.delete(pods, own[amount % own.length].metadata);
        }, 404),
      replace: async () => {
        await insist((api) => api.delete(resource, name), 404);
        await subject.create(resource, object);
      },
    }[verb]();
    this.findings.count("workload changes");
  }
}
