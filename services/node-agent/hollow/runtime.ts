import { realMs } from "#base/time";
import { sleepMsOf } from "#images/hook-sleep";
import * as pb from "#proto/node";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { refusal } from "#transport/rpc";
import { CPU_ANNOTATION, memoryBytesOf, parseCpu, SIGKILL_EXIT_CODE } from "./behaviour.ts";
import { HollowContainer } from "./container.ts";
import type { HollowImages } from "./images.ts";
import {
  InMemoryRuntime,
  type ContainerFields,
  type InMemoryPod,
  type InMemoryRuntimeDeps,
} from "./in-memory-runtime.ts";

export interface HollowRuntimeDeps extends InMemoryRuntimeDeps {
  readonly images: HollowImages;
  /** Reads the current CPU annotation of the pod with this key. */
  readonly cpuOf: (key: string) => string | undefined;
}

/** The runtime of a hollow node, whose containers follow a script and serve no requests. */
export class HollowRuntime extends InMemoryRuntime {
  /** The last valid value of each pod's CPU annotation. */
  private readonly cpuMillis = new WeakMap<InMemoryPod<HollowContainer>, number>();
  private cpuSeconds = 0;

  constructor(
    node: NodeConfig,
    private readonly own: HollowRuntimeDeps,
  ) {
    super(node, own, "hollow");
  }

  /** Writes nothing, as no program would read the files. */
  putVolume(): void {}

  logs(): Buffer[] {
    return [];
  }

  /** Runs no command. As with the stand-in, a hook takes as long as the `sleep`s in its command. */
  async exec({ id, command }: pb.ExecRequestInit, signal: AbortSignal): Promise<pb.ExecResult> {
    const exited = this.require(id ?? "").exited();
    const slept = this.containerDeps.clock.sleep(realMs(sleepMsOf(command?.join(" ") ?? "")), signal);
    return new pb.ExecResult({
      exitCode: await Promise.race([slept.then(() => 0), exited.then(() => SIGKILL_EXIT_CODE)]),
    });
  }

  /** The running containers that have a fault injected. */
  injectedContainers(): ContainerReading[] {
    const atMs = this.containerDeps.clock.now().epochMs;
    const noUsage = { cpuMs: 0, cpuPeriods: 0, throttledPeriods: 0, starvedMs: 0, memoryBytes: 0 };
    return [...this.pods.values()].flatMap(({ status: { podUid }, containers }) =>
      containers.flatMap(({ status: { id, name, startedAtMs, exit }, injected }) =>
        injected && !exit
          ? { id, podUid, name, atMs, startedAtMs, program: "hollow", injected, ...noUsage }
          : [],
      ),
    );
  }

  usage(): pb.NodeUsage {
    const sampledAtMs = this.containerDeps.clock.now().epochMs;
    const containers: pb.ContainerUsageInit[] = [];
    let total = 0;
    for (const pod of this.pods.values()) {
      const { podUid, namespace, name: podName } = pod.status;
      const cpu = this.own.cpuOf(pod.key);
      const cpuMillis = cpu === undefined ? 0 : (parseCpu(cpu) ?? this.cpuMillis.get(pod) ?? 0);
      this.cpuMillis.set(pod, cpuMillis);
      for (const container of pod.containers) {
        const { id, name, startedAtMs, exit } = container.status;
        if (exit) continue;
        this.cpuSeconds += container.accrueCpu(cpuMillis, !this.containersRunState.isRunning, sampledAtMs);
        const memoryBytes = memoryBytesOf(container.behaviour, sampledAtMs);
        const { cpuSeconds } = container;
        total += memoryBytes;
        containers.push({ id, podUid, namespace, pod: podName, name, startedAtMs, cpuSeconds, memoryBytes });
      }
    }
    return new pb.NodeUsage({ sampledAtMs, cpuSeconds: this.cpuSeconds, memoryBytes: total, containers });
  }

  protected createContainer(
    fields: ContainerFields,
    spec: pb.ContainerSpecInit,
    pod: InMemoryPod<HollowContainer>,
  ): HollowContainer {
    const cpu = this.own.cpuOf(pod.key);
    if (cpu !== undefined && parseCpu(cpu) === undefined) {
      throw refusal(`${CPU_ANNOTATION} must be up to 1024 CPUs, such as 250m, not ${JSON.stringify(cpu)}`);
    }
    const behaviour = {
      profile: this.own.images.profileOf(spec),
      runsToCompletion: spec.runsToCompletion ?? false,
      startedAtMs: fields.startedAtMs,
    };
    return new HollowContainer(fields, behaviour, this.containerDeps);
  }

  /** Taking a sample counts the CPU used so far. */
  protected beforeFault(): void {
    this.usage();
  }
}
