import type { PodStatus } from "#kube/types";
import type { LoopbackPorts } from "#pod-network/loopback-ports";
import type { ContainerStatus, SandboxStatus } from "#proto/node";
import { allContainerStatuses, asLost, runFromRuntime, runsFromStatus, type Run } from "./runs.ts";

export interface Sandbox {
  readonly ip: string;
  readonly running: boolean;
  readonly loopbackPorts: LoopbackPorts;
}

/** What the runtime has said of one pod. */
export interface PodReport {
  readonly sandbox?: SandboxStatus;
  readonly containers: readonly ContainerStatus[];
}

/** The current run and the one that `lastState` and `logs --previous` show. */
const KEPT_RUNS = 2;

/** One pod's sandbox and runs, as of the runtime's latest word. */
export class PodView {
  sandbox: Sandbox | undefined;
  /** By container name, newest first. Replaced on each change, so a reference is a snapshot. */
  runs: ReadonlyMap<string, readonly Run[]>;
  private onReport: (() => void) | undefined;

  constructor(stored: PodStatus) {
    this.runs = new Map(allContainerStatuses(stored).map((status) => [status.name, runsFromStatus(status)]));
  }

  /** For the runtime's first message, which holds everything: what it leaves out is gone. */
  reset(report: PodReport, nowMs: number): void {
    const present = new Set(report.containers.map(({ id }) => id));
    const check = (run: Run): Run => (present.has(run.id) ? run : asLost(run, nowMs));
    this.runs = new Map([...this.runs].map(([name, runs]) => [name, runs.map(check)]));
    this.sandbox = undefined;
    this.apply(report);
  }

  apply({ sandbox, containers }: PodReport): void {
    if (sandbox) {
      const ports = Object.entries(sandbox.loopbackPorts).map(([from, to]) => [Number(from), to] as const);
      this.sandbox = { ip: sandbox.ip, running: sandbox.running, loopbackPorts: new Map(ports) };
    }
    for (const container of containers) {
      // Replies and the watch may overtake each other, but an exit is final.
      if (!this.find(container.name, container.id)?.exit) this.put(container.name, runFromRuntime(container));
    }
    this.onReport?.();
  }

  put(name: string, run: Run): void {
    const others = (this.runs.get(name) ?? []).filter(({ attempt }) => attempt !== run.attempt);
    const runs = [run, ...others].sort((a, b) => b.attempt - a.attempt).slice(0, KEPT_RUNS);
    this.runs = new Map(this.runs).set(name, runs);
  }

  find(name: string, id: string): Run | undefined {
    return this.runs.get(name)?.find((run) => run.id === id);
  }

  /** Resolves once the watch has told of the run, and so of the loopback ports that it needs. */
  reported(name: string, id: string, signal: AbortSignal): Promise<Run> {
    return new Promise((resolve, reject) => {
      const check = (): void => {
        const run = this.find(name, id);
        if (!run && !signal.aborted) return;
        this.onReport = undefined;
        signal.removeEventListener("abort", check);
        if (run) resolve(run);
        else reject(signal.reason as Error);
      };
      this.onReport = check;
      signal.addEventListener("abort", check);
      check();
    });
  }
}
