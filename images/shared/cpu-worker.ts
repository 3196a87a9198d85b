/** Between slices the event loop turns, so connections are accepted and signals seen while work is queued. */
const SLICE_MS = 2;

function usedCpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** Counts CPU time, not the wall's, so that a throttled process takes longer. Returns what it used. */
function spin(cpuMs: number): number {
  const start = usedCpuMs();
  let used = 0;
  while (used < cpuMs) used = usedCpuMs() - start;
  return used;
}

/** One core's worth of work, done in the order that it was asked for. */
export class CpuWorker {
  private readonly jobs: { leftMs: number; readonly done: () => void }[] = [];
  private burning = false;
  private scheduled = false;

  /** Work of no length still waits its turn. */
  use(cpuMs: number): Promise<void> | undefined {
    if (cpuMs === 0 && this.jobs.length === 0) return undefined;
    return new Promise((done) => {
      this.jobs.push({ leftMs: cpuMs, done });
      this.schedule();
    });
  }

  /** A busy loop, which takes every other slice from the jobs. */
  setBurning(burning: boolean): void {
    this.burning = burning;
    this.schedule();
  }

  private schedule(): void {
    if (this.scheduled || (!this.burning && this.jobs.length === 0)) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      this.slice();
      this.schedule();
    });
  }

  private slice(): void {
    if (this.burning) spin(SLICE_MS);
    let budgetMs = SLICE_MS;
    for (let job = this.jobs[0]; job && budgetMs > 0; job = this.jobs[0]) {
      const usedMs = spin(Math.min(job.leftMs, budgetMs));
      budgetMs -= usedMs;
      job.leftMs -= usedMs;
      if (job.leftMs <= 0) this.jobs.shift()?.done();
    }
  }
}
