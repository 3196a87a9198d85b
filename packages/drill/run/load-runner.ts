import { realMs } from "#base/time";
import { entryRouteIn } from "#load/entry";
import { PROTOCOLS } from "#load/protocols";
import { endOf, podsIn, requestsIn, secondsIn } from "#load/results";
import type { RatePoint } from "#load/shape";
import { idOf, type RecordedLoad, type Window } from "#record/record";
import { loadThinner } from "#record/recorder/thinning";
import { tallySlo } from "#record/slo-tallies";
import type { ActionOf } from "../file/drill.ts";
import type { RunContext } from "./run-context.ts";

const POLL_PERIOD = realMs(25);

interface RunningLoad {
  readonly id: string;
  readonly recorded: RecordedLoad;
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

/** Starts and stops the loads of one run, and writes their results to the timeline. */
export class LoadRunner {
  private readonly running = new Set<RunningLoad>();
  private failure: Error | undefined;

  constructor(private readonly context: RunContext) {}

  /** Starts a load. Resolves once requests flow or, for a load in the foreground, once they have all ended. */
  async start({
    name,
    target,
    plan: { remarks, ...plan },
    background,
    endless,
    slo,
  }: ActionOf<"load">): Promise<void> {
    const { control, signal, clock, random, timeline, limits } = this.context;
    if (endless)
      plan.rates = plan.rates.map((point) => ({ ...point, atMs: Math.min(point.atMs, limits.maxRunMs) }));
    const id = random.uuid();
    const reports = control.load({ ...plan, id }, signal);
    let report = await reports.next();
    if (report.done) return;
    const fromMs = Math.round(clock.now().epochMs - report.value.elapsedMs);
    const route = entryRouteIn(report.value);
    const service = route ? route.service : { namespace: plan.namespace, name: plan.service };
    if (route?.loopbackPort) timeline.ingressDelayMs = route.endpointDelayMs;
    const expectsStatuses = [plan, ...(plan.requests ?? [])].some(({ expect }) => expect?.statuses?.length);
    const recorded: RecordedLoad = {
      name,
      target,
      protocol: PROTOCOLS.find((each) => each === plan.protocol),
      service: service && idOf("Service", service),
      entry: route?.service && { port: route.service.port, path: route.path.replace(/\?.*/, "") },
      isRedirected: expectsStatuses ? undefined : route?.isRedirected,
      ignored: route?.ignored,
      timeoutMs: plan.timeoutMs ?? undefined,
      fromMs,
      changes: changesIn(plan.rates, fromMs),
      seconds: [],
      slo,
      pods: [],
    };
    timeline.loads.push(recorded);
    const thin = loadThinner(timeline, recorded);
    const read = async (): Promise<void> => {
      for (; !report.done; report = await reports.next()) {
        const seconds = secondsIn(report.value);
        tallySlo(timeline, recorded, seconds);
        recorded.seconds.push(...seconds);
        thin();
        recorded.pods = podsIn(report.value);
        recorded.requests = requestsIn(report.value);
        recorded.detailByCause = { ...report.value.detailByCause };
        recorded.responsesByStatus = { ...report.value.responsesByStatus };
      }
    };
    const ended = read()
      .catch((error: Error) => {
        this.failure ??= error;
      })
      .then(() => {
        recorded.toMs = clock.now().epochMs;
        this.running.delete(run);
      });
    const run = { id, recorded, endless, ended };
    this.running.add(run);
    if (!background) await this.awaitAll([run]);
  }

  async stop(name: string): Promise<void> {
    await this.end([...this.running].filter(({ recorded }) => name === "all" || recorded.name === name));
  }

  get areRunning(): boolean {
    return this.running.size > 0;
  }

  /** Waits for the end of each load that has a duration. */
  async awaitTimedLoads(): Promise<void> {
    await this.awaitAll([...this.running].filter(({ endless }) => !endless));
  }

  /**
   * Waits for the next time at which a phase can begin or end, and gives it. Results come by the second, so under load
   * that is the next whole second, once all earlier requests have ended.
   */
  async nextBoundary(): Promise<number> {
    const { clock, control, signal, timeline } = this.context;
    control.splitLoadResults?.();
    const nowMs = clock.now().epochMs;
    const secondMs = nowMs - (nowMs % 1000);
    const quiet = timeline.loads.every(({ toMs = Infinity }) => toMs < secondMs);
    const boundaryMs = quiet ? nowMs + 1 : secondMs + 1000;
    const behind = ({ recorded }: RunningLoad): boolean =>
      endOf(recorded.seconds.at(-1) ?? { atMs: 0 }) <= secondMs;
    while (clock.now().epochMs < boundaryMs || [...this.running].some(behind))
      await clock.sleep(POLL_PERIOD, signal);
    if (this.failure) throw this.failure;
    return boundaryMs;
  }

  private async end(runs: readonly RunningLoad[]): Promise<void> {
    // A load that ends by itself just now refuses the call, which is harmless.
    await Promise.all(runs.map(({ id }) => this.context.control.setLoadRate(id, 0).catch(() => {})));
    await this.awaitAll(runs);
  }

  private async awaitAll(runs: readonly RunningLoad[]): Promise<void> {
    await Promise.all(runs.map(({ ended }) => ended));
    if (this.failure) throw this.failure;
  }
}
