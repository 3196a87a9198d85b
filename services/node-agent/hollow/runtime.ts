import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import type { Random } from "#base/random";
import { RunState } from "#base/run-state";
import { realMs } from "#base/time";
import { sleepMsOf } from "#images/hook-sleep";
import { PullDelay } from "#images/pull-delay";
import { keyFor } from "#kube/meta";
import { AddressPool } from "#pod-network/pod-addresses";
import * as pb from "#proto/node";
import type { PodInjection } from "#protocol/messages/component-api";
import { nodeIp } from "#protocol/names/network";
import type { ClusterConfig, NodeConfig } from "#protocol/settings/cluster-config";
import { refusal, RpcCode, RpcError } from "#transport/rpc";
import { CPU_ANNOTATION, memoryBytesOf, parseCpu, SIGKILL_EXIT_CODE } from "./behaviour.ts";
import { HollowContainer, type HollowContainerDeps } from "./container.ts";
import type { HollowImages } from "./images.ts";

export interface HollowRuntimeDeps {
  readonly clock: Clock;
  readonly random: Random;
  readonly cluster: Pick<ClusterConfig, "imagePullTimeMs">;
  readonly images: HollowImages;
  /** Reads the current CPU annotation of the pod with this key. */
  readonly cpuOf: (key: string) => string | undefined;
}

interface HollowPod {
  readonly key: string;
  status: pb.SandboxStatus;
  containers: HollowContainer[];
  /** The last valid value of the pod's CPU annotation. */
  cpuMillis: number;
}

/**
 * A container runtime that keeps the contracts of proto/node.proto and starts no process, like the fake runtime under
 * Kubernetes' hollow kubelet (`pkg/kubemark/hollow_kubelet.go`). A restart makes a new, empty runtime.
 */
export class HollowRuntime {
  /** Holds calls while the runtime is paused. */
  readonly runState = new RunState();
  /** The listener of the agent's watch. A runtime has at most one. */
  onChange: ((change: pb.RuntimeChangeInit) => void) | undefined;
  /** Holds the containers' timers while the whole node is frozen. */
  private readonly containersRunState = new RunState();
  private readonly pods = new Map<string, HollowPod>();
  private readonly containers = new Map<string, HollowContainer>();
  private readonly addresses: AddressPool;
  private readonly pullDelay: PullDelay;
  private readonly containerDeps: HollowContainerDeps;
  /** A random prefix, because a pod's status may hold container ids from an earlier runtime. */
  private readonly idPrefix: string;
  private lastId = 0;
  private cpuSeconds = 0;

  constructor(
    private readonly node: NodeConfig,
    private readonly deps: HollowRuntimeDeps,
  ) {
    const clock = deps.clock.controlledBy(this.containersRunState);
    this.idPrefix = `hollow-${deps.random.hex(8)}-`;
    this.containerDeps = { clock, report: (status) => this.onChange?.({ containers: [status] }) };
    this.pullDelay = new PullDelay(clock, deps.cluster.imagePullTimeMs);
    this.addresses = new AddressPool(node.index, 0, () => {});
  }

  snapshot(): pb.RuntimeChangeInit {
    return {
      sandboxes: [...this.pods.values()].map(({ status }) => status),
      containers: [...this.containers.values()].map(({ status }) => status),
    };
  }

  container(id: string): HollowContainer | undefined {
    return this.containers.get(id);
  }

  async pullImage({ name, preloaded }: pb.ImageRefInit): Promise<pb.Image> {
    const image = this.deps.images.pull(name ?? "");
    if (!preloaded) await this.pullDelay.wait(image.id);
    return new pb.Image(image);
  }

  runSandbox({ podUid, namespace, name, hostNetwork }: pb.SandboxSpecInit): pb.SandboxStatus {
    const before = this.pods.get(podUid ?? "");
    if (before?.status.running) return before.status;
    const ip = hostNetwork ? nodeIp(this.node.index) : this.addresses.take();
    const status = new pb.SandboxStatus({ podUid, namespace, name, ip, running: true });
    this.pods.set(status.podUid, {
      key: keyFor(status),
      status,
      containers: before?.containers ?? [],
      cpuMillis: 0,
    });
    return status;
  }

  stopSandbox(podUid: string): void {
    const pod = this.pods.get(podUid);
    if (!pod?.status.running) return;
    for (const container of pod.containers) container.kill();
    this.addresses.release(pod.status.ip);
    pod.status = new pb.SandboxStatus({ ...pod.status, running: false });
    this.onChange?.({ sandboxes: [pod.status] });
  }

  removeSandbox(podUid: string): void {
    this.stopSandbox(podUid);
    for (const { status } of this.pods.get(podUid)?.containers ?? []) this.containers.delete(status.id);
    this.pods.delete(podUid);
  }

  startContainer(spec: pb.ContainerSpecInit): pb.ContainerStatus {
    const { podUid, name, image, resources } = spec;
    const { images, clock, cpuOf } = this.deps;
    const attempt = spec.attempt ?? 0;
    const pod = this.pods.get(podUid ?? "");
    if (!pod?.status.running) throw refusal("the pod's sandbox is not running");
    const same = pod.containers.find(({ status }) => status.name === name && status.attempt === attempt);
    if (same) return same.status;
    const cpu = cpuOf(pod.key);
    if (cpu !== undefined && parseCpu(cpu) === undefined) {
      throw refusal(`${CPU_ANNOTATION} must be up to 1024 CPUs, such as 250m, not ${JSON.stringify(cpu)}`);
    }
    const startedAtMs = clock.now().epochMs;
    const behaviour = {
      profile: images.profileOf(spec),
      runsToCompletion: spec.runsToCompletion ?? false,
      startedAtMs,
    };
    this.lastId += 1;
    const id = this.idPrefix + this.lastId.toString(36);
    const imageId = images.pull(image ?? "").id;
    const fields = { id, podUid, name, attempt, image, imageId, startedAtMs, resources };
    const container = new HollowContainer(fields, behaviour, this.containerDeps);
    this.containers.set(id, container);
    pod.containers = [...pod.containers, container];
    this.containerDeps.report(container.status);
    return container.status;
  }

  async stopContainer(id: string, graceMs: number): Promise<pb.ContainerStatus> {
    const container = this.require(id);
    container.stop(graceMs);
    await container.exited();
    return container.status;
  }

  removeContainer(id: string): void {
    const container = this.containers.get(id);
    const pod = container && this.pods.get(container.status.podUid);
    container?.kill();
    this.containers.delete(id);
    if (pod) pod.containers = pod.containers.filter((other) => other !== container);
  }

  updateResources(id: string, resources: pb.ResourcesInit): void {
    this.require(id).resize(resources);
  }

  /** Runs no command. As with the stand-in, a hook takes as long as the `sleep`s in its command. */
  async exec({ id, command }: pb.ExecRequestInit, signal: AbortSignal): Promise<pb.ExecResult> {
    const exited = this.require(id ?? "").exited();
    const slept = this.containerDeps.clock.sleep(realMs(sleepMsOf(command?.join(" ") ?? "")), signal);
    return new pb.ExecResult({
      exitCode: await Promise.race([slept.then(() => 0), exited.then(() => SIGKILL_EXIT_CODE)]),
    });
  }

  usage(): pb.NodeUsage {
    const sampledAtMs = this.deps.clock.now().epochMs;
    const containers: pb.ContainerUsageInit[] = [];
    let total = 0;
    for (const pod of this.pods.values()) {
      const { podUid, namespace, name: podName } = pod.status;
      const cpu = this.deps.cpuOf(pod.key);
      pod.cpuMillis = cpu === undefined ? 0 : (parseCpu(cpu) ?? pod.cpuMillis);
      for (const container of pod.containers) {
        const { id, name, startedAtMs, exit } = container.status;
        if (exit) continue;
        this.cpuSeconds += container.accrueCpu(
          pod.cpuMillis,
          !this.containersRunState.isRunning,
          sampledAtMs,
        );
        const memoryBytes = memoryBytesOf(container.behaviour, sampledAtMs);
        const { cpuSeconds } = container;
        total += memoryBytes;
        containers.push({ id, podUid, namespace, pod: podName, name, startedAtMs, cpuSeconds, memoryBytes });
      }
    }
    return new pb.NodeUsage({ sampledAtMs, cpuSeconds: this.cpuSeconds, memoryBytes: total, containers });
  }

  /** Injects a fault into a pod's running containers, or into the named one. Gives their names. */
  inject({ podUid, container, fault }: PodInjection): string[] {
    const chosen = (this.pods.get(podUid)?.containers ?? []).filter(
      ({ status }) => !status.exit && (container === undefined || status.name === container),
    );
    if (chosen.length === 0)
      throw new UserError(`${container ? `container ${container}` : "it"} is not running`);
    this.accrueCpu();
    for (const each of chosen) each.inject(fault);
    return chosen.map(({ status }) => status.name);
  }

  freeze(frozen: boolean): void {
    this.accrueCpu();
    if (frozen) this.containersRunState.pause();
    else this.containersRunState.resume();
  }

  /** Ends the runtime and its containers, without reporting their exits. */
  kill(): void {
    this.onChange = undefined;
    this.runState.kill();
    this.containersRunState.kill();
    for (const container of this.containers.values()) container.kill();
  }

  /** Counts the CPU used so far, before its rate changes. Taking a sample does that. */
  private accrueCpu(): void {
    this.usage();
  }

  private require(id: string): HollowContainer {
    const container = this.containers.get(id);
    if (!container) throw new RpcError(RpcCode.NOT_FOUND, `no container ${id}`);
    return container;
  }
}
