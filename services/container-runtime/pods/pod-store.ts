import { join } from "node:path";
import type { Timer } from "#base/clock";
import { KeyedMutex } from "#base/keyed-mutex";
import { realMs } from "#base/time";
import type { AddressPool } from "#pod-network/pod-addresses";
import type { ContainerSpec, RuntimeChangeInit, SandboxSpec, Volume } from "#proto/node";
import { nodeIp } from "#protocol/names/network";
import { RpcCode, RpcError } from "#transport/rpc";
import { checkedName } from "../files/checked-paths.ts";
import type { Container } from "./container.ts";
import type { RuntimeContext } from "./runtime-context.ts";
import { removeFolder } from "../files/remove-folder.ts";
import { RuntimePod } from "./pod.ts";

/** How long a node must have had no new pod before it prepares for the next, so that this delays none that is starting. */
const IDLE_AFTER = realMs(500);

/** The pods of a node. Changes to one pod run one at a time, and changes to different pods run concurrently. */
export class PodStore {
  private readonly pods = new Map<string, RuntimePod>();
  private readonly containers = new Map<string, Container>();
  private readonly mutex = new KeyedMutex();
  private idleTimer?: Timer;

  constructor(
    private readonly node: RuntimeContext,
    private readonly folder: string,
    private readonly addresses: AddressPool,
    private readonly nodeIndex: number,
  ) {}

  snapshot(): RuntimeChangeInit {
    return {
      sandboxes: [...this.pods.values()].map(({ status }) => status),
      containers: [...this.containers.values()].map(({ status }) => status),
    };
  }

  all(): RuntimePod[] {
    return [...this.pods.values()];
  }

  runningContainers(): Container[] {
    return [...this.containers.values()].filter(({ running }) => running);
  }

  container(id: string): Container {
    const container = this.containers.get(id);
    if (!container) throw new RpcError(RpcCode.NOT_FOUND, `there is no container ${id}`);
    return container;
  }

  /** Has the next pod's sandbox made ahead of need, once the node is idle. */
  prepareWhenIdle(): void {
    const { clock, isolator, pipes } = this.node;
    this.idleTimer?.cancel();
    this.idleTimer = clock.after(IDLE_AFTER, () => {
      const ip = this.addresses.peek();
      if (ip) isolator.prepareSandbox?.(ip);
      pipes.preallocate();
    });
  }

  run(spec: SandboxSpec): Promise<RuntimePod> {
    return this.withPodLock(spec.podUid, async () => {
      const folder = join(this.folder, checkedName("pod UID", spec.podUid));
      const pod = this.pods.get(spec.podUid) ?? new RuntimePod(this.node, spec, folder);
      if (pod.isRunning) return pod;
      const ip = spec.hostNetwork ? nodeIp(this.nodeIndex) : this.addresses.take();
      this.idleTimer?.cancel();
      await pod.run(ip, () => this.addresses.release(ip)).finally(() => this.prepareWhenIdle());
      this.pods.set(spec.podUid, pod);
      return pod;
    });
  }

  stop(podUid: string): Promise<void> {
    return this.withPodLock(podUid, async () => this.pods.get(podUid)?.stop());
  }

  remove(podUid: string): Promise<void> {
    return this.withPodLock(podUid, async () => {
      const pod = this.pods.get(podUid);
      if (!pod) return;
      await pod.stop();
      for (const { id } of pod.containers) this.containers.delete(id);
      this.pods.delete(podUid);
      await this.removeOrWarn(pod.folder);
    });
  }

  putVolume(volume: Volume): Promise<void> {
    return this.withPodLock(volume.podUid, () => this.pod(volume.podUid).putVolume(volume));
  }

  startContainer(spec: ContainerSpec): Promise<Container> {
    return this.withPodLock(spec.podUid, async () => {
      const container = await this.pod(spec.podUid).startContainer(spec);
      if (!this.containers.has(container.id)) this.node.broadcast({ containers: [container.status] });
      this.containers.set(container.id, container);
      return container;
    });
  }

  async removeContainer(id: string): Promise<void> {
    const container = this.containers.get(id);
    if (!container) return;
    await this.withPodLock(container.spec.podUid, async () => {
      await container.stop(0);
      this.containers.delete(id);
      this.pods.get(container.spec.podUid)?.containers.delete(container);
      await this.removeOrWarn(container.folder);
    });
  }

  pod(podUid: string): RuntimePod {
    const pod = this.pods.get(podUid);
    if (!pod) throw new RpcError(RpcCode.NOT_FOUND, `there is no sandbox for pod ${podUid}`);
    return pod;
  }

  private async removeOrWarn(folder: string): Promise<void> {
    if (!(await removeFolder(folder))) this.node.log.warn({ folder }, "could not remove a folder");
  }

  private withPodLock<T>(podUid: string, change: () => T | Promise<T>): Promise<T> {
    return this.mutex.runExclusive(change, podUid);
  }
}
