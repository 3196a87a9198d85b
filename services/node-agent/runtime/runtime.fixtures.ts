import { EventEmitter, on } from "node:events";
import { realMs } from "#base/time";
import { ContainerStatus, NodeUsage, RuntimeChange, SandboxStatus } from "#proto/node";
import { RpcCode, RpcError } from "#transport/rpc";

let started = 0;

/**
 * A runtime that starts nothing. The image name is the behaviour: `missing` cannot be pulled, `stubborn`
 * ignores SIGTERM, `broken` cannot start, `refused` is refused, and `stand-in` is one.
 * Commands are `sleep SECONDS` and `exit CODE`.
 */
export class MemoryRuntime {
  sandboxes = new Map();
  containers = new Map();
  /** By `uid/name`. */
  volumes = new Map();
  /** What happened, as `SECONDS what name`. */
  history = [];
  loopbackPorts = {};
  /** What each container uses, by its pod's uid. */
  memory = {};
  /** As in a sample of the disk. */
  files = [];
  missing = new Set(["missing"]);
  up = true;
  #feed = new EventEmitter();
  #exits = new EventEmitter();

  constructor(clock) {
    this.clock = clock;
    this.bornMs = clock.now().epochMs;
  }

  async *watch() {
    this.#check();
    const changes = on(this.#feed, "change");
    const containers = [...this.containers.values()].map(({ status }) => status);
    yield new RuntimeChange({ sandboxes: [...this.sandboxes.values()], containers });
    for await (const [change] of changes) yield new RuntimeChange(change);
  }

  async pullImage(name) {
    this.#note("pull", name);
    if (this.missing.has(name)) throw new RpcError(RpcCode.NOT_FOUND, `${name}: not found`);
    return { id: `sha256:${name}`, standIn: name === "stand-in" };
  }

  async runSandbox({ podUid }) {
    this.#check();
    return this.#putSandbox(podUid, { ip: `10.244.1.${2 + (started % 200)}`, running: true });
  }

  async stopSandbox(podUid) {
    this.#putSandbox(podUid, { running: false, loopbackPorts: {} });
  }

  async removeSandbox(podUid) {
    this.sandboxes.delete(podUid);
    for (const [id, { spec }] of this.containers) if (spec.podUid === podUid) this.containers.delete(id);
  }

  async putVolume({ podUid, name, files }) {
    const texts = files?.files.map(({ path, content }) => [path, content.toString()]) ?? [];
    this.volumes.set(`${podUid}/${name}`, Object.fromEntries(texts));
  }

  async startContainer(spec) {
    this.#check();
    const { podUid, name, attempt, image } = spec;
    if (image === "refused") throw new RpcError(RpcCode.FAILED_PRECONDITION, "pass --allow-host-commands");
    const id = `c${++started}`;
    const startedAtMs = this.clock.now().epochMs;
    const exit = { code: 128, reason: "StartError", message: "no such file", finishedAtMs: startedAtMs };
    const fields = {
      id,
      podUid,
      name,
      attempt,
      image,
      imageId: `sha256:${image}`,
      startedAtMs,
      resources: spec.resources,
    };
    const status = new ContainerStatus({ ...fields, exit: image === "broken" ? exit : undefined });
    this.containers.set(id, { spec, status });
    this.#note("start", name);
    this.#putSandbox(podUid, { loopbackPorts: this.loopbackPorts });
    this.#feed.emit("change", { containers: [status] });
    this.#exitBy(spec.command, (code) => this.#end(id, code));
    return status;
  }

  async stopContainer(id, graceMs, signal) {
    const container = this.containers.get(id);
    if (container.status.exit) return container.status;
    this.#note("term", container.spec.name);
    return new Promise((resolve, reject) => {
      signal?.addEventListener("abort", () => reject(new RpcError(RpcCode.CANCELLED, "cancelled")));
      this.#exits.once(id, resolve);
      if (container.spec.image !== "stubborn") this.#end(id, 0);
      else this.clock.after(realMs(graceMs), () => this.#end(id, 137));
    });
  }

  async removeContainer(id) {
    this.containers.delete(id);
  }

  exec({ id, command }, signal) {
    this.#note("exec", this.containers.get(id).spec.name);
    return new Promise((resolve, reject) => {
      const finish = (exitCode) => resolve({ exitCode, output: Buffer.alloc(0) });
      signal.addEventListener("abort", () => reject(new RpcError(RpcCode.CANCELLED, "cancelled")));
      this.#exits.once(id, () => finish(137));
      this.#exitBy(command, finish);
    });
  }

  async *logs({ id }) {
    const container = this.containers.get(id);
    if (!container) throw new RpcError(RpcCode.NOT_FOUND, "no such container");
    yield { data: Buffer.from(`log of attempt ${container.spec.attempt}\n`) };
  }

  async usage() {
    this.#check();
    const running = [...this.containers.values()].filter(({ status }) => !status.exit);
    const containers = running.map(({ status: { id, podUid, name } }) => {
      return { id, podUid, name, memoryBytes: this.memory[podUid] ?? 0 };
    });
    const files = this.files.filter(({ podUid }) => this.sandboxes.get(podUid)?.running);
    const sum = (list, field) => list.reduce((total, each) => total + (each[field] ?? 0), 0);
    return new NodeUsage({
      sampledAtMs: this.clock.now().epochMs,
      memoryBytes: sum(containers, "memoryBytes"),
      containers,
      disk: { bytes: sum(files, "bytes"), inodes: sum(files, "inodes"), files },
    });
  }

  async updateResources(id, resources) {
    const container = this.containers.get(id);
    container.status = new ContainerStatus({ ...container.status, resources });
    this.#note("resize", container.spec.name);
    this.#feed.emit("change", { containers: [container.status] });
  }

  /** The running container of that name. */
  live(name) {
    return [...this.containers.values()].find(({ spec, status }) => spec.name === name && !status.exit);
  }

  exit(name, code, reason) {
    this.#end(this.live(name).status.id, code, reason);
  }

  /** When something happened, in seconds. */
  timesOf(what) {
    return this.history.filter((line) => line.endsWith(` ${what}`)).map(Number.parseFloat);
  }

  /** Everything is lost, as when the node dies. Set `up` to bring it back. */
  crash() {
    this.up = false;
    this.sandboxes.clear();
    this.containers.clear();
    this.volumes.clear();
    if (this.#feed.listenerCount("error") > 0) this.#feed.emit("error", new Error("connection dropped"));
  }

  #check() {
    if (!this.up) throw new RpcError(RpcCode.UNAVAILABLE, "the runtime is down");
  }

  #note(what, name) {
    this.history.push(`${(this.clock.now().epochMs - this.bornMs) / 1000} ${what} ${name}`);
  }

  #putSandbox(podUid, fields) {
    const sandbox = new SandboxStatus({ ...this.sandboxes.get(podUid), podUid, ...fields });
    this.sandboxes.set(podUid, sandbox);
    this.#feed.emit("change", { sandboxes: [sandbox] });
    return sandbox;
  }

  #exitBy(command, exit) {
    if (!command) return;
    const after = (word) => Number(command.includes(word) ? command[command.indexOf(word) + 1] : 0);
    this.clock.after(realMs(after("sleep") * 1000), () => exit(after("exit")));
  }

  #end(id, code, reason = code === 0 ? "Completed" : "Error") {
    const container = this.containers.get(id);
    if (!container || container.status.exit) return;
    const exit = { code, reason, message: "", finishedAtMs: this.clock.now().epochMs };
    container.status = new ContainerStatus({ ...container.status, exit });
    this.#note("exit", container.spec.name);
    this.#feed.emit("change", { containers: [container.status] });
    this.#exits.emit(id, container.status);
  }
}
