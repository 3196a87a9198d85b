import type { PodStatus } from "#kube/types";
import type { LoopbackPorts } from "#pod-network/loopback-ports";
import type { ContainerStatus, SandboxStatus } from "#proto/node";
import {
  allContainerStatuses,
  asLost,
  instanceFromRuntime,
  instancesFromStatus,
  type ContainerInstance,
} from "./container-instance.ts";

export interface Sandbox {
  readonly ip: string;
  readonly running: boolean;
  readonly loopbackPorts: LoopbackPorts;
}

/** The part of a runtime's change that concerns one pod. */
export interface RuntimePodReport {
  readonly sandbox?: SandboxStatus;
  readonly containers: readonly ContainerStatus[];
}

/** The agent keeps the current instance, and the one that `lastState` and `logs --previous` show. */
const KEPT_INSTANCES = 2;

/** A pod's sandbox and container instances, as the runtime last reported them. */
export class RuntimePodCache {
  sandbox: Sandbox | undefined;
  /**
   * The instances by container name, newest first. The map is replaced on each change, so a reference is a snapshot.
   */
  instances: ReadonlyMap<string, readonly ContainerInstance[]>;
  private onReport: (() => void) | undefined;

  constructor(stored: PodStatus) {
    this.instances = new Map(
      allContainerStatuses(stored).map((status) => [status.name, instancesFromStatus(status)]),
    );
  }

  /** Applies the first report of a watch, which is complete: any instance that it leaves out has been lost. */
  reset(report: RuntimePodReport, nowMs: number): void {
    const present = new Set(report.containers.map(({ id }) => id));
    const check = (instance: ContainerInstance): ContainerInstance =>
      present.has(instance.id) ? instance : asLost(instance, nowMs);
    this.instances = new Map([...this.instances].map(([name, instances]) => [name, instances.map(check)]));
    this.sandbox = undefined;
    this.apply(report);
  }

  apply({ sandbox, containers }: RuntimePodReport): void {
    if (sandbox) {
      const ports = Object.entries(sandbox.loopbackPorts).map(([from, to]) => [Number(from), to] as const);
      this.sandbox = { ip: sandbox.ip, running: sandbox.running, loopbackPorts: new Map(ports) };
    }
    for (const container of containers) {
      // Replies and the watch may overtake each other, but an exit is final.
      if (!this.find(container.name, container.id)?.exit)
        this.put(container.name, instanceFromRuntime(container));
    }
    this.onReport?.();
  }

  put(name: string, instance: ContainerInstance): void {
    const others = (this.instances.get(name) ?? []).filter(({ attempt }) => attempt !== instance.attempt);
    const instances = [instance, ...others].sort((a, b) => b.attempt - a.attempt).slice(0, KEPT_INSTANCES);
    this.instances = new Map(this.instances).set(name, instances);
  }

  find(name: string, id: string): ContainerInstance | undefined {
    return this.instances.get(name)?.find((instance) => instance.id === id);
  }

  /** Resolves once the watch has reported the instance, and with it the loopback ports that the instance needs. */
  waitForInstance(name: string, id: string, signal: AbortSignal): Promise<ContainerInstance> {
    return this.waitFor(() => this.find(name, id), signal);
  }

  /** Resolves once the latest instance of each of these containers is reported as listening. */
  async waitUntilListening(names: readonly string[], signal: AbortSignal): Promise<void> {
    await this.waitFor(
      () => names.every((name) => this.instances.get(name)?.[0]?.listening) || undefined,
      signal,
    );
  }

  /** Lets go of a wait that its caller has given up, which would otherwise stay in memory for the pod's life. */
  forgetWait(): void {
    this.onReport = undefined;
  }

  /** Resolves with the first value that `find` gives, now or after a report. A later wait takes this one's place. */
  private waitFor<T>(find: () => T | undefined, signal: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const found = find();
        if (!found && !signal.aborted) return;
        this.onReport = undefined;
        signal.removeEventListener("abort", check);
        if (found) resolve(found);
        else reject(signal.reason as Error);
      };
      this.onReport = check;
      signal.addEventListener("abort", check);
      check();
    });
  }
}
