/** A fixed number of workers, and a queue for them. */
export class WorkerPool {
  private readonly queue: (() => void)[] = [];
  private busy = 0;

  constructor(private readonly count: number) {}

  async run<T>(work: () => Promise<T>): Promise<T> {
    if (this.busy < this.count) this.busy++;
    else await new Promise<void>((resolve) => this.queue.push(resolve));
    try {
      return await work();
    } finally {
      const next = this.queue.shift();
      if (next) next();
      else this.busy--;
    }
  }
}
