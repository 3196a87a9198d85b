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

/** What the runtime has said of one pod. */
export interface RuntimePodReport {
  readonly sandbox?: SandboxStatus;
  readonly containers: readonly ContainerStatus[];
}

/** The current run and the one that `lastState` and `logs --previous` show. */
const KEPT_INSTANCES = 2;

/** One pod's sandbox and runs, as of the runtime's latest word. */
export class RuntimePodCache {
  sandbox: Sandbox | undefined;
  /** By container name, newest first. Replaced on each change, so a reference is a snapshot. */
  instances: ReadonlyMap<string, readonly ContainerInstance[]>;
  private onReport: (() => void) | undefined;

  constructor(stored: PodStatus) {
    this.instances = new Map(
      allContainerStatuses(stored).map((status) => [status.name, instancesFromStatus(status)]),
    );
  }

  /** For the runtime's first message, which holds everything: what it leaves out is gone. */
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

  /** Resolves once the watch has told of the run, and so of the loopback ports that it needs. */
  waitForInstance(name: string, id: string, signal: AbortSignal): Promise<ContainerInstance> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const instance = this.find(name, id);
        if (!instance && !signal.aborted) return;
        this.onReport = undefined;
        signal.removeEventListener("abort", check);
        if (instance) resolve(instance);
        else reject(signal.reason as Error);
      };
      this.onReport = check;
      signal.addEventListener("abort", check);
      check();
    });
  }
}
