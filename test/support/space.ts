import type { TestCluster } from "./cluster.ts";
import { isFinished, isReady, pod, shellContainer } from "./objects.ts";
import { podWhen, waitFor } from "./wait.ts";

/** Shell for waiting on a condition inside a container. */
export const until = (condition) => `until ${condition}; do sleep 0.2; done`;

export const statusOf = (object, name = "app") =>
  [...(object.status.initContainerStatuses ?? []), ...(object.status.containerStatuses ?? [])].find(
    (status) => status.name === name,
  );

/** A namespace for one test, with helpers that wait on its pods. */
export class Space {
  static #made = 0;
  name = `space-${++Space.#made}`;

  cluster: TestCluster;

  constructor(cluster) {
    this.cluster = cluster;
  }

  static async of(cluster, ...objects) {
    const space = new Space(cluster);
    await space.apply(...objects);
    return space;
  }

  apply(...objects) {
    return this.cluster.apply(this.name, ...objects);
  }

  kubectl(...args) {
    return this.cluster.kubectl("-n", this.name, ...args);
  }

  get(plural, name) {
    return this.cluster.api.get(plural, name, this.name);
  }

  /** The pod, once `check` holds for it. */
  pod(name, check) {
    return podWhen(this.cluster, this.name, name, check);
  }

  ready(name) {
    return this.pod(name, isReady);
  }

  finished(name) {
    return this.pod(name, isFinished);
  }

  /** The status of the container `app`, once `check` holds for it. */
  async container(name, check) {
    return statusOf(await this.pod(name, (object) => statusOf(object) && check(statusOf(object))));
  }

  async events(name, reason) {
    return (await this.cluster.api.list("events", this.name)).filter(
      (event) => event.involvedObject.name === name && event.reason === reason,
    );
  }

  event(name, reason, check = () => true) {
    return waitFor(`a ${reason} event on ${name}`, async () => (await this.events(name, reason)).find(check));
  }

  async log(name, query = "") {
    const path = `/api/v1/namespaces/${this.name}/pods/${name}/log?container=app&${query}`;
    const { status, body } = await this.cluster.api.send(path);
    if (status !== 200) throw new Error(body);
    return body;
  }

  /** The log, once it has this text. */
  logWith(name, text) {
    return waitFor(`${name} to log ${text}`, async () => {
      const log = await this.log(name);
      if (log.includes(text)) return log;
      throw new Error(log);
    });
  }

  /** Runs a script to its end in a new pod, and gives the lines that it printed. */
  async run(name, script, container = {}, spec = {}) {
    await this.apply(pod(name, shellContainer(script, container), { restartPolicy: "Never", ...spec }));
    await this.finished(name);
    return (await this.log(name)).trimEnd().split("\n");
  }

  /** Deletes a pod, and gives its last status and the seconds that it took to go. */
  async remove(name) {
    let last;
    let goneAtMs;
    const stop = await this.cluster.api.follow("pods", this.name, (pods) => {
      const found = pods.find(({ metadata }) => metadata.name === name);
      if (found) last = found;
      else goneAtMs ??= Date.now();
    });
    const askedAtMs = Date.now();
    await this.cluster.api.send(`/api/v1/namespaces/${this.name}/pods/${name}`, { method: "DELETE" });
    await waitFor(`${name} to go`, () => goneAtMs).finally(stop);
    return { last, seconds: (goneAtMs - askedAtMs) / 1000 };
  }
}
