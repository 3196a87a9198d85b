import { ExecResult, LogChunk, NodeUsage, RuntimeChange } from "#proto/node";
import { refusal } from "#transport/rpc";

const sumOf = (list, field) => list.reduce((total, each) => total + (each[field] ?? 0), 0);

/**
 * Wraps an agent's client for its simulated runtime. The spy records calls, and adds what only real programs have:
 * logs, files, ports and failures to start. The image `refused` is refused, the image `broken` fails to start,
 * and the hook `false` fails.
 */
export class RuntimeSpy {
  /** The calls and exits so far, as `SECONDS action name`. */
  history = [];
  /** The files that the agent has written, by `uid/volume`. */
  volumes = new Map();
  /** The memory that each container of a pod is reported to use, by the pod's UID. */
  memory = {};
  /** The files that disk samples report, for as long as their pod's sandbox runs. */
  files = [];
  /** The files in memory that ended containers are reported to have left, while their pod's sandbox runs. */
  leftInMemory = [];
  /** The loopback ports that a sandbox is reported to have once a container has started in it. */
  loopbackPorts;
  /** Whether containers are reported as listening from their start. */
  areListening = false;
  #specs = new Map();
  #node;
  #clock;
  #sinceMs;

  /** Starts a new history, whose times count from now. */
  attach(simulatedNode, clock) {
    this.#node = simulatedNode;
    this.#clock = clock;
    this.#sinceMs = clock.now().epochMs;
    this.history = [];
  }

  wrap(client) {
    const overrides = {
      watch: () => this.#watch(client),
      pullImage: (image, ...rest) => {
        if (!image.preloaded) this.#record("pull", image.name);
        return client.pullImage(image, ...rest);
      },
      putVolume: (volume) => {
        const texts = volume.files?.files.map(({ path, content }) => [path, content.toString()]) ?? [];
        this.volumes.set(`${volume.podUid}/${volume.name}`, Object.fromEntries(texts));
        return client.putVolume(volume);
      },
      startContainer: (spec) => this.#start(client, spec),
      stopContainer: (id, ...rest) => {
        const { name, exit } = this.#statusOf(id);
        if (!exit) this.#record("term", name);
        return client.stopContainer(id, ...rest);
      },
      updateResources: (id, resources) => {
        this.#record("resize", this.#statusOf(id).name);
        return client.updateResources(id, resources);
      },
      exec: async (request, signal) => {
        const result = await client.exec(request, signal);
        return request.command[0] === "false" ? new ExecResult({ exitCode: 1 }) : result;
      },
      logs: ({ id }) => [
        new LogChunk({ data: Buffer.from(`log of attempt ${this.#statusOf(id).attempt}\n`) }),
      ],
      usage: async () => this.#withScriptedUsage(await client.usage()),
    };
    return new Proxy(client, { get: (_, method) => overrides[method] ?? client[method].bind(client) });
  }

  get sandboxes() {
    return this.#node.runtime.snapshot().sandboxes;
  }

  get containers() {
    return this.#node.runtime.snapshot().containers;
  }

  /** Gives the status of the running container with this name, and the spec that it was started with. */
  running(name) {
    const status = this.containers.find((each) => each.name === name && !each.exit);
    return { status, spec: this.#specs.get(status.id) };
  }

  exit(name, code, reason) {
    this.#node.runtime.container(this.running(name).status.id).exit({ code, reason });
  }

  /** Gives the times, in seconds, of the entries in the history that end with this text. */
  timesOf(action) {
    return this.history.filter((line) => line.endsWith(` ${action}`)).map(Number.parseFloat);
  }

  async *#watch(client) {
    let isSnapshot = true;
    for await (const change of client.watch()) {
      for (const { name, exit } of change.containers) if (exit && !isSnapshot) this.#record("exit", name);
      isSnapshot = false;
      if (this.areListening) for (const container of change.containers) container.listening = true;
      yield this.loopbackPorts ? this.#withLoopbackPorts(change) : change;
    }
  }

  async #start(client, spec) {
    if (spec.image === "refused") throw refusal("pass --allow-host-commands");
    this.#record("start", spec.name);
    const status = await client.startContainer(spec);
    this.#specs.set(status.id, spec);
    if (spec.image === "broken") {
      this.exit(spec.name, 128, "StartError");
      // The agent must hear of the exit before the call returns.
      await new Promise((resolve) => this.#clock.nextTurn(resolve));
    }
    return status;
  }

  #withLoopbackPorts(change) {
    const { loopbackPorts } = this;
    const started = this.sandboxes.filter(({ podUid }) => change.containers.some((c) => c.podUid === podUid));
    const sandboxes = [...change.sandboxes, ...started.map((sandbox) => ({ ...sandbox, loopbackPorts }))];
    return new RuntimeChange({ ...change, sandboxes });
  }

  #withScriptedUsage(sample) {
    const containers = sample.containers.map((each) => ({
      ...each,
      memoryBytes: this.memory[each.podUid] ?? 0,
    }));
    const isOfRunningPod = (each) =>
      this.sandboxes.some(({ podUid, running }) => running && podUid === each.podUid);
    const [files, leftInMemory] = [this.files, this.leftInMemory].map((list) => list.filter(isOfRunningPod));
    const memoryBytes = sumOf(containers, "memoryBytes") + sumOf(leftInMemory, "bytes");
    const disk = { bytes: sumOf(files, "bytes"), inodes: sumOf(files, "inodes"), files };
    return new NodeUsage({ ...sample, containers, memoryBytes, leftInMemory, disk });
  }

  #statusOf(id) {
    return this.#node.runtime.container(id).status;
  }

  #record(action, name) {
    this.history.push(`${(this.#clock.now().epochMs - this.#sinceMs) / 1000} ${action} ${name}`);
  }
}
