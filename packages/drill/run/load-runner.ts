import { realMs } from "#base/time";
import { podsIn, secondsIn } from "#load/results";
import type { RatePoint } from "#load/shape";
import type { ActionOf } from "../file/drill.ts";
import { idOf, type RecordedLoad, type Window } from "#record/record";
import type { RunContext } from "./run-context.ts";

const POLL_PERIOD = realMs(25);

interface Running {
  readonly id: string;
  readonly lane: RecordedLoad;
  readonly endless: boolean;
  readonly ended: Promise<void>;
}

const changesIn = (rates: readonly RatePoint[], startMs: number): Window[] =>
  rates.flatMap(({ atMs, ratePerSecond }, index) => {
    const before = rates[index - 1];
    return before && before.ratePerSecond !== ratePerSecond
      ? [{ fromMs: startMs + before.atMs, toMs: startMs + atMs }]
      : [];
  });

/** The loads of one run. */
export class LoadRunner {
  private readonly running = new Set<Running>();
  private failure: Error | undefined;

  constructor(private readonly context: RunContext) {}

  /** Resolves once its requests flow, or for a load in the foreground once they have all ended. */
  async start({
    name,
    target,
    plan: { remarks, ...plan },
    background,
    endless,
  }: ActionOf<"load">): Promise<void> {
    const { control, signal, clock, random, timeline } = this.context;
    const id = random.uuid();
    const reports = control.load({ ...plan, id }, signal);
    let report = await reports.next();
    if (report.done) return;
    const fromMs = Math.round(clock.now().epochMs - report.value.elapsedMs);
    const lane: RecordedLoad = {
      name,
      target,
      service: idOf("Service", { namespace: plan.namespace, name: plan.service }),
      timeoutMs: plan.timeoutMs ?? undefined,
      fromMs,
      changes: changesIn(plan.rates, fromMs),
      seconds: [],
      pods: [],
    };
    timeline.loads.push(lane);
    const read = async (): Promise<void> => {
      for (; !report.done; report = await reports.next()) {
        lane.seconds.push(...secondsIn(report.value));
        lane.pods = podsIn(report.value);
        lane.responsesByStatus = { ...report.value.responsesByStatus };
      }
    };
    const ended = read()
      .catch((error: Error) => void (this.failure ??= error))
      .then(() => {
        lane.toMs = clock.now().epochMs;
        this.running.delete(run);
      });
    const run = { id, lane, endless, ended };
    this.running.add(run);
    if (!background) await this.awaitAll([run]);
  }

  async stop(name: string): Promise<void> {
    await this.end([...this.running].filter(({ lane }) => name === "all" || lane.name === name));
  }

  get areRunning(): boolean {
    return this.running.size > 0;
  }

  /** Lets the loads that have a duration run it out. */
  async awaitTimedLoads(): Promise<void> {
    await this.awaitAll([...this.running].filter(({ endless }) => !endless));
  }

  /**
   * Results come by the second, so a stretch that holds requests begins and ends on a whole one.
   * Waits for the next, and for the fate of all requests before it, and gives its time.
   */
  async nextBoundary(): Promise<number> {
    const { clock, signal, timeline } = this.context;
    const nowMs = clock.now().epochMs;
    const secondMs = nowMs - (nowMs % 1000);
    const quiet = timeline.loads.every(({ toMs = Infinity }) => toMs < secondMs);
    const boundaryMs = quiet ? nowMs + 1 : secondMs + 1000;
    const behind = ({ lane }: Running): boolean => (lane.seconds.at(-1)?.atMs ?? 0) < secondMs;
    while (clock.now().epochMs < boundaryMs || [...this.running].some(behind))
      await clock.sleep(POLL_PERIOD, signal);
    if (this.failure) throw this.failure;
    return boundaryMs;
  }

  private async end(runs: readonly Running[]): Promise<void> {
    // One that ends by itself just then has nothing left to steer.
    await Promise.all(runs.map(({ id }) => this.context.control.steerLoad(id, 0).catch(() => {})));
    await this.awaitAll(runs);
  }

  private async awaitAll(runs: readonly Running[]): Promise<void> {
    await Promise.all(runs.map(({ ended }) => ended));
    if (this.failure) throw this.failure;
  }
}
