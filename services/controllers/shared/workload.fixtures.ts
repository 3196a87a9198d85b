import { whileLeading } from "#component/leader-election";
import { isTerminating } from "#kube/meta";
import { isPodFinished, isPodReady } from "#kube/pods";
import { namespaces, pods } from "#kube/resources";
import { LEASE_OF_GROUP } from "#protocol/names/component-names";
import { INTERLEAVING, pick, step, SteppedCluster } from "../../../simulator/stepped-cluster.fixtures.ts";

export const NAMESPACE = "test";

/** The steps of a cluster in which nothing goes wrong but timing and the leader. */
export const RUNNING = [...INTERLEAVING, step(25, (cluster, choice) => cluster.advancePod(choice))];

/** A step that does something to one of the pods that pass a test, if there is any. */
export const podStep = (weight, which, act) =>
  step(weight, (cluster, choice) => {
    const pod = pick(cluster.pods.filter(which), choice);
    return pod && act(cluster, pod, choice);
  });

/** A workload and its controllers on the simulator. The test plays the scheduler and the node agents. */
export class WorkloadCluster extends SteppedCluster {
  /** Starts the controllers, each given by its start function, and lets them finish with a new workload. */
  async create(resource, { metadata, spec }, { controllers, watched = [], nodes = [], speed = 1 }) {
    const start = (deps) =>
      whileLeading(deps, LEASE_OF_GROUP.controllers, async ({ api, informers }) => {
        await Promise.all(controllers.map((startOne) => startOne({ ...deps, api, informers })));
      });
    this.resource = resource;
    await this.open({ group: "controllers", watched: [resource, pods, ...watched], start });
    this.clock.setSpeed(speed);
    await this.call("create", namespaces, { metadata: { name: NAMESPACE } });
    for (const node of nodes) await this.putNode(node);
    await this.startLeader();
    await this.call("create", resource, { metadata: { namespace: NAMESPACE, name: metadata.name }, spec });
    await this.converge();
    return this;
  }

  get workload() {
    return this.list(this.resource)[0];
  }

  /** Replaces fields of the workload's spec. */
  edit(change) {
    return this.call("update", this.resource, {
      ...this.workload,
      spec: { ...this.workload.spec, ...change },
    });
  }

  deletePod(pod) {
    return this.call("delete", pods, pod.metadata);
  }

  /** The pods that the scheduler or a node agent has something to do for. */
  get movablePods() {
    return this.pods.filter((pod) => isTerminating(pod) || !(isPodReady(pod) || isPodFinished(pod)));
  }

  /** Takes one pod a step further: it is bound, gets ready, or finishes terminating. */
  async advancePod(choice) {
    const pod = pick(this.movablePods, choice);
    if (!pod) return;
    if (isTerminating(pod)) await this.stopPod(pod);
    else await this.startPod(pod);
  }

  stopPod(pod) {
    return this.removePod(pod);
  }

  async startPod(pod) {
    if (!pod.spec.nodeName) {
      const target = { kind: "Node", name: this.nodeFor(pod) };
      const { namespace, name } = pod.metadata;
      const binding = { apiVersion: "v1", kind: "Binding", metadata: { namespace, name }, target };
      await this.call("createSubresource", pods, pod.metadata, "binding", binding);
    } else
      await this.setStatus(pods, pod, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
  }

  nodeFor() {
    return "a";
  }

  /** Advances pods until none can move, and nothing is written for `quietMs`. */
  async converge(quietMs = 0) {
    for (let round = 0; round < 500; round++) {
      const before = this.changes;
      if (this.movablePods.length > 0) await this.advancePod(0);
      await this.advance(this.changes === before ? quietMs : 0);
      if (this.changes === before) return;
    }
    throw new Error("the controllers never came to rest");
  }
}
