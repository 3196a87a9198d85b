/** Stands in for a process's being scheduled: all that a guest hears passes here, or waits, or is lost. */
export class Gate {
  private state: "open" | "paused" | "killed" = "open";
  private held: (() => void)[] = [];

  get isOpen(): boolean {
    return this.state === "open";
  }

  readonly pass = (callback: () => void): void => {
    if (this.state === "open") callback();
    else if (this.state === "paused") this.held.push(callback);
  };

  /** Begins the work, and hands over its outcome, only while open. After a kill it never settles. */
  around<T>(work: () => T | Promise<T>): Promise<T> {
    return new Promise((resolve, reject) =>
      this.pass(() => {
        (async () => work())().then(
          (value) => this.pass(() => resolve(value)),
          (error: Error) => this.pass(() => reject(error)),
        );
      }),
    );
  }

  pause(): void {
    if (this.state === "open") this.state = "paused";
  }

  resume(): void {
    if (this.state !== "paused") return;
    this.state = "open";
    for (const callback of this.held.splice(0)) this.pass(callback);
  }

  kill(): void {
    this.state = "killed";
    this.held = [];
  }
}
