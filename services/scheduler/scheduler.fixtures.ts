import { findCondition } from "#kube/conditions";
import { nodes, pods, priorityClasses } from "#kube/resources";
import { SteppedCluster } from "../../simulator/stepped-cluster.fixtures.ts";

const nameOf = ({ metadata }) => metadata.name;

/** The scheduler on the simulator, with no controllers or node agents: a deleted pod stays until it is removed. */
export class SchedulerCluster extends SteppedCluster {
  /** The scheduler's bindings in order, each as `pod@node`. */
  bound = [];
  /** The names of the pods that it has preempted, in order. */
  evicted = [];

  /** Stores the nodes and pods, and then starts the scheduler. `onWrite` gets each of its writes to send, fail or keep. */
  async create({
    nodes: initialNodes = [],
    pods: initialPods = [],
    seed = 1,
    speed = 1,
    onWrite = ({ send }) => send(),
  }) {
    await this.open({ group: "scheduler", watched: [nodes, pods, priorityClasses], settings: { seed } });
    this.clock.setSpeed(speed);
    for (const node of initialNodes) await this.putNode(node);
    for (const pod of initialPods) await this.createPod(pod);
    this.simulator.client.informers.of(pods).onChange((change) => this.#record(change));
    this.interceptor.onRequest = (request) => (request.isWrite ? onWrite(request) : request.send());
    await this.startLeader();
    return this;
  }

  podNamed(name) {
    return this.pods.find((pod) => nameOf(pod) === name);
  }

  /** Stores a pod from the scheduling fixtures. Admission takes a priority only from a PriorityClass. */
  async createPod({ metadata: { namespace, name, labels, finalizers, deletionTimestamp }, spec, status }) {
    const { priority, preemptionPolicy, ...rest } = spec;
    const priorityClassName = priority ? await this.#priorityClassOf(priority, preemptionPolicy) : undefined;
    const metadata = { namespace, name, labels, finalizers };
    const pod = await this.call("create", pods, { metadata, spec: { ...rest, priorityClassName } });
    if (status.nominatedNodeName) await this.setStatus(pods, pod, status);
    if (deletionTimestamp) await this.call("delete", pods, metadata);
  }

  patchPod(name, patch, subresource) {
    return this.call("patch", pods, this.podNamed(name).metadata, patch, { subresource });
  }

  remove(name) {
    return this.removePod(this.podNamed(name));
  }

  /** The pod's PodScheduled condition, if it is false. */
  failureOf(name) {
    const condition = findCondition(this.podNamed(name).status.conditions, "PodScheduled");
    return condition?.status === "False" ? condition : undefined;
  }

  /** The number of attempts so far that found no node for their pod. */
  async failedAttempts() {
    const { values } = await this.leader.metrics.getSingleMetric("scheduler_schedule_attempts_total").get();
    return values.find(({ labels }) => labels.result === "unschedulable")?.value ?? 0;
  }

  async #priorityClassOf(value, preemptionPolicy = "PreemptLowerPriority") {
    const name = `p${value}-${preemptionPolicy.toLowerCase()}`;
    const exists = this.list(priorityClasses).some((known) => nameOf(known) === name);
    if (!exists) await this.call("create", priorityClasses, { metadata: { name }, value, preemptionPolicy });
    return name;
  }

  #record({ before, after }) {
    if (!before || !after) return;
    const isPreempted = ({ status }) => findCondition(status.conditions, "DisruptionTarget") !== undefined;
    if (!before.spec.nodeName && after.spec.nodeName)
      this.bound.push(`${nameOf(after)}@${after.spec.nodeName}`);
    if (!isPreempted(before) && isPreempted(after)) this.evicted.push(nameOf(after));
  }
}

export const startScheduler = (options) => new SchedulerCluster().create(options);
