import type { Clock } from "#base/clock";
import { RunState } from "#base/run-state";

/** A simulated component's equivalent of a process: it lasts from one start to one death. */
export class SimulatedProcess {
  readonly state = new RunState();
  /** The cluster's time. Its callbacks wait while the process is paused, and are dropped once it is killed. */
  readonly clock: Clock;
  private readonly openResources = new Set<() => void>();

  constructor(clusterClock: Clock) {
    this.clock = clusterClock.controlledBy(this.state);
  }

  /** Has a kill close something, as the kernel closes a process's sockets. Returns the function that takes it back. */
  closeOnKill(close: () => void): () => void {
    if (this.state.isKilled) close();
    else this.openResources.add(close);
    return () => void this.openResources.delete(close);
  }

  kill(): void {
    this.state.kill();
    for (const close of this.openResources) close();
    this.openResources.clear();
  }
}
