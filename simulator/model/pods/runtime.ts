import { onAbort } from "#base/abort";
import { sum } from "#base/collections";
import { UserError } from "#base/errors";
import { realMs } from "#base/time";
import type { ObjectCache } from "#component/object-cache";
import { standInPorts } from "#images/stand-in-listeners";
import { sleepMsOf } from "#images/hook-sleep";
import type { PulledImage } from "#images/resolve";
import type { Pod } from "#kube/types";
import { partyOfPod, type Party } from "#network-policy/parties";
import * as pb from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { CFS_PERIOD_MS } from "#queueing/cpu";
import { refusal } from "#transport/rpc";
import { expand, manifestEnvOf } from "../../../services/container-runtime/images/environment.ts";
import { PROBE_KINDS } from "../../../services/container-runtime/images/sources/stand-in.ts";
import { standInSetup } from "../../../services/container-runtime/images/sources/stand-in-setup.ts";
import { readLog } from "../../../services/container-runtime/logs/read-log.ts";
import { SIGKILL_EXIT_CODE } from "../../../services/node-agent/hollow/behaviour.ts";
import {
  InMemoryRuntime,
  type ContainerFields,
  type InMemoryPod,
  type InMemoryRuntimeDeps,
} from "../../../services/node-agent/hollow/in-memory-runtime.ts";
import type { ModelTime } from "../common/model-time.ts";
import { ONE_REQUEST, type Reply } from "../common/requests.ts";
import { resolverOf, type Resolver } from "../network/dns.ts";
import type { Host } from "../network/hosts.ts";
import type { Network } from "../network/network.ts";
import { ModelledContainer } from "./container.ts";
import { NodeResources } from "./node-resources.ts";
import type { Programs } from "./programs.ts";
import type { Server } from "./server.ts";
import { isMissingProgram, scriptOf } from "./shell/commands.ts";
import { Files, type Volume } from "./shell/files.ts";

/** The most last readings of ended containers that wait to be read. */
const MAX_UNREAD = 10_000;

export interface ModelledRuntimeDeps extends InMemoryRuntimeDeps {
  readonly images: Programs;
  readonly time: ModelTime;
  readonly network: Network;
  readonly pods: ObjectCache<Pod>;
  /** The volumes that outlive pods, by their folders. */
  readonly persistentVolumes: Map<string, Volume>;
}

interface Sandbox {
  readonly resolver: Resolver;
  readonly leaveNetwork: () => void;
  readonly volumes: Map<string, Volume>;
}

/** The container runtime of a simulated node. */
export class ModelledRuntime extends InMemoryRuntime<ModelledContainer> {
  private readonly sandboxes = new Map<string, Sandbox>();
  private readonly resources: NodeResources;
  private runningContainers: ModelledContainer[] = [];
  private unread: ContainerReading[] = [];
  private endedCpuMs = 0;

  constructor(
    node: NodeConfig,
    private readonly own: ModelledRuntimeDeps,
  ) {
    super(node, own, "simulated");
    this.resources = new NodeResources(node, () => this.running(), own.time, this.containerDeps.clock);
  }

  running(): readonly ModelledContainer[] {
    if (this.runningContainers.some(({ status }) => status.exit)) {
      const ended = this.runningContainers.filter(({ status }) => status.exit);
      this.runningContainers = this.runningContainers.filter(({ status }) => !status.exit);
      this.endedCpuMs += sum(ended, ({ meter }) => meter.cpuMs);
      const lastReadings = ended.map((each) => readingOf(each, each.status.exit?.finishedAtMs ?? 0, 0));
      this.unread = [...this.unread, ...lastReadings].slice(-MAX_UNREAD);
    }
    return this.runningContainers;
  }

  override runSandbox(spec: pb.SandboxSpecInit): pb.SandboxStatus {
    const status = super.runSandbox(spec);
    const { podUid, ip } = status;
    const pod = this.pods.get(podUid);
    if (!pod || this.sandboxes.has(podUid)) return status;
    let party: Party | undefined;
    const host: Host = {
      ip,
      node: this.node.name,
      // A pod that the API no longer has keeps the labels that it had.
      party: () => {
        const object = this.own.pods.get(pod.key);
        return (party = object?.metadata.uid === podUid ? partyOfPod(object, ip) : party);
      },
      listenerOn: (port) => serverOn(pod, port),
    };
    const resolver = resolverOf(host, spec.resolvConf ?? "", spec.extraHosts ?? "");
    this.sandboxes.set(podUid, {
      resolver,
      leaveNetwork: this.own.network.links.add(host),
      volumes: new Map(),
    });
    return status;
  }

  override stopSandbox(podUid: string): void {
    super.stopSandbox(podUid);
    const sandbox = this.sandboxes.get(podUid);
    if (sandbox) this.own.time.change(sandbox.leaveNetwork);
    this.sandboxes.delete(podUid);
  }

  override freeze(frozen: boolean): void {
    for (const container of this.running()) container.setFrozen(frozen);
    super.freeze(frozen);
  }

  override kill(): void {
    super.kill();
    for (const { leaveNetwork } of this.sandboxes.values()) leaveNetwork();
  }

  /** Keeps only the names and sizes of files, which is all that a modelled script looks at. */
  putVolume({ podUid, name, files, emptyDir, clusterFolder, readOnly }: pb.VolumeInit): void {
    const volumes = this.sandboxes.get(podUid ?? "")?.volumes;
    const known = volumes?.get(name ?? "") ?? this.own.persistentVolumes.get(clusterFolder ?? "");
    const volume = known ?? {
      sizes: new Map<string, number>(),
      isReadOnly: Boolean(files ?? readOnly),
      isOnDisk: Boolean(emptyDir && !emptyDir.memoryBytes),
    };
    if (files) volume.sizes.clear();
    for (const { path, content } of files?.files ?? []) volume.sizes.set(`/${path}`, content?.length ?? 0);
    volumes?.set(name ?? "", volume);
    if (clusterFolder) this.own.persistentVolumes.set(clusterFolder, volume);
  }

  logs({ id, options }: pb.ContainerLogsRequestInit, signal: AbortSignal): AsyncIterable<Buffer> {
    return readLog(this.require(id ?? "").log, options ?? {}, signal);
  }

  async exec(request: pb.ExecRequestInit, signal: AbortSignal): Promise<pb.ExecResult> {
    const container = this.require(request.id ?? "");
    const ended = new AbortController();
    const release = onAbort(signal, () => ended.abort());
    const { clock } = this.containerDeps;
    const { timeoutMs } = request;
    const timedOut = timeoutMs
      ? [clock.sleep(realMs(timeoutMs), ended.signal).then(() => ({ timedOut: true }))]
      : [];
    // A probe ends by its time-out, and so need not be kept until the container exits.
    const killed = timeoutMs ? [] : [container.exited().then(() => ({ exitCode: SIGKILL_EXIT_CODE }))];
    try {
      return new pb.ExecResult(
        await Promise.race([this.runCommand(container, request, ended.signal), ...timedOut, ...killed]),
      );
    } finally {
      release();
      ended.abort();
    }
  }

  usage(request?: pb.UsageRequestInit): pb.NodeUsage {
    const lagMs = this.own.time.lagForReadingMs();
    const sampledAtMs = this.own.clock.now().epochMs;
    const containers = this.running().map((container) => {
      const { id, podUid, name, startedAtMs } = container.status;
      const { namespace, name: pod } = this.pods.get(podUid)?.status ?? {};
      const { cpuMs, periods, throttled } = container.measure(sampledAtMs, lagMs);
      return {
        id,
        podUid,
        namespace,
        pod,
        name,
        startedAtMs,
        cpuSeconds: cpuMs / 1000,
        memoryBytes: container.memoryBytes(sampledAtMs),
        cpuPeriods: Math.round(periods),
        throttledPeriods: Math.round(throttled),
        throttledSeconds: (throttled * CFS_PERIOD_MS) / 2000,
      };
    });
    return new pb.NodeUsage({
      sampledAtMs,
      cpuSeconds: this.endedCpuMs / 1000 + sum(containers, ({ cpuSeconds }) => cpuSeconds),
      memoryBytes: sum(containers, ({ memoryBytes }) => memoryBytes),
      containers,
      disk: request?.disk ? this.diskUsage() : undefined,
    });
  }

  /** Reads the running containers, and once each that has ended since the last call. */
  readings(): ContainerReading[] {
    const lagMs = this.own.time.lagForReadingMs();
    const atMs = this.own.clock.now().epochMs;
    const running = this.running().map((container) => readingOf(container, atMs, lagMs));
    return [...this.unread.splice(0), ...running];
  }

  protected createContainer(
    fields: ContainerFields,
    init: pb.ContainerSpecInit,
    pod: InMemoryPod<ModelledContainer>,
  ): ModelledContainer {
    const spec = pb.ContainerSpec.decode(pb.ContainerSpec.encode(init).finish());
    const sandbox = this.sandboxes.get(spec.podUid);
    if (!sandbox) throw refusal("the pod's sandbox is not running");
    const { images, time, network } = this.own;
    const inspect = (image: string): PulledImage | undefined => {
      try {
        return images.pull(image);
      } catch {
        return undefined;
      }
    };
    try {
      const program = images.of(spec);
      const { settings } = program;
      const ports = standInPorts(spec, settings.listens, inspect);
      const setup = standInSetup(spec, { pod: pod.key, advice: "", settings, env: {}, ports });
      const container = new ModelledContainer(fields, spec, program, setup, {
        ...this.containerDeps,
        time,
        network,
        resolver: sandbox.resolver,
        files: new Files(spec, sandbox.volumes),
        nodeCpuMillis: this.node.cpuMillis,
        isTaken: (port) => serverOn(pod, port) !== undefined,
        onChange: this.resources.onChange,
        onSlot: this.resources.onSlot,
      });
      this.runningContainers = [...this.runningContainers, container];
      return container;
    } catch (error) {
      throw error instanceof UserError ? refusal(error.message) : error;
    }
  }

  /** Each container accounts for its own time as it is changed. */
  protected beforeFault(): void {}

  private async runCommand(
    container: ModelledContainer,
    { command, purpose }: pb.ExecRequestInit,
    signal: AbortSignal,
  ): Promise<pb.ExecResultInit> {
    const argv = command ?? [];
    const [name = ""] = argv;
    const { program, spec, server } = container;
    if (program.exec === "missing" || (program.exec === "shell" && isMissingProgram(name, spec.mounts)))
      return {
        exitCode: 128,
        output: Buffer.from(`exec: ${JSON.stringify(name)}: executable file not found in $PATH`),
      };
    const script = program.exec === "shell" ? scriptOf(argv) : undefined;
    if (script) {
      let output = "";
      const shell = container.run(script, (line) => (output += `${line}\n`));
      onAbort(signal, () => shell.kill());
      return { exitCode: await shell.exited, output: Buffer.from(output) };
    }
    const kind = PROBE_KINDS.get(purpose ?? pb.ExecPurpose.HOOK);
    if (!kind) {
      await this.containerDeps.clock.sleep(
        realMs(sleepMsOf(expand(argv.join(" "), manifestEnvOf(spec)))),
        signal,
      );
      return { exitCode: 0 };
    }
    const probe = { protocol: "http", path: "", probeKinds: [kind], hops: 0 } as const;
    const { status } = await this.own.time.ask<Reply>(
      (answer) => server.receive(undefined, probe, ONE_REQUEST, answer),
      signal,
    );
    const output = `kubedrill stand-in for image ${spec.image}: ${status === 200 ? "ok" : "not ready"}`;
    return { exitCode: status === 200 ? 0 : 1, output: Buffer.from(output) };
  }

  private diskUsage(): pb.DiskUsageInit {
    const files: pb.FilesUsageInit[] = [];
    for (const [podUid, { volumes }] of this.sandboxes) {
      for (const [volume, { sizes, isOnDisk }] of volumes)
        if (isOnDisk && sizes.size > 0)
          files.push({ podUid, volume, bytes: sum(sizes.values(), (size) => size), inodes: sizes.size });
    }
    return {
      bytes: sum(files, ({ bytes }) => bytes ?? 0),
      inodes: sum(files, ({ inodes }) => inodes ?? 0),
      files,
    };
  }
}

function serverOn({ containers }: InMemoryPod<ModelledContainer>, port: number): Server | undefined {
  for (const { server } of containers) if (server.accepts(port)) return server;
  return undefined;
}

function readingOf(container: ModelledContainer, atMs: number, lagMs: number): ContainerReading {
  const { id, podUid, name, startedAtMs } = container.status;
  const { kind, settings } = container.program;
  const meter = container.measure(atMs, lagMs);
  const memoryBytes = container.memoryBytes(atMs);
  meter.notePeakMemory(memoryBytes);
  return {
    id,
    podUid,
    name,
    atMs,
    startedAtMs,
    program: kind,
    profile: kind === "stand-in" ? settings : undefined,
    injected: container.injected,
    cpuMs: meter.cpuMs,
    cpuPeriods: Math.round(meter.periods),
    throttledPeriods: Math.round(meter.throttled),
    starvedMs: 0,
    memoryBytes,
    ...meter.takePeaks(),
  };
}
