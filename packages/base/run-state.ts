/**
 * Whether a component that has no process of its own is running, paused or killed. Its timers and incoming
 * messages all go through `run`, so that a pause holds them and a kill drops them, as the signals would.
 */
export class RunState {
  private state: "running" | "paused" | "killed" = "running";
  private held: (() => void)[] = [];

  get isRunning(): boolean {
    return this.state === "running";
  }

  get isKilled(): boolean {
    return this.state === "killed";
  }

  /** Runs the callback now, or after a pause, or never. */
  readonly run = (callback: () => void): void => {
    if (this.state === "running") callback();
    else if (this.state === "paused") this.held.push(callback);
  };

  /** Begins the work, and hands over its outcome, only while running. After a kill the promise never settles. */
  runAsync<T>(work: () => T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) =>
      this.run(() => {
        (async () => work())().then(
          (value) => this.run(() => resolve(value)),
          (error: Error) => this.run(() => reject(error)),
        );
      }),
    );
  }

  pause(): void {
    if (this.state === "running") this.state = "paused";
  }

  resume(): void {
    if (this.state !== "paused") return;
    this.state = "running";
    for (const callback of this.held.splice(0)) this.run(callback);
  }

  kill(): void {
    this.state = "killed";
    this.held = [];
  }
}
