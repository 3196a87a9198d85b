import { setMaxListeners } from "node:events";
import type { Clock } from "#kit/clock";
import { messageOf, UserError } from "#kit/errors";
import { workloadMs, workloadSeconds } from "#kit/time";
import { ApiError } from "#kube/api-error";
import { configOf } from "../../cluster/cluster-file.ts";
import { startThrowaway, type Throwaway } from "../../cluster/throwaway.ts";
import { located } from "../../input/validate.ts";
import type { Drill } from "../drill.ts";
import { WORKLOAD_KINDS } from "../file/names.ts";
import { MAX_RUN_MS } from "../file/steps.ts";
import { hostDoubts } from "../judge/host-doubts.ts";
import { verdictOf } from "../judge/judge.ts";
import { RECORD_FORMAT, type Check, type RunRecord, type StepEntry, type Timeline } from "../record.ts";
import { Observer } from "../watch/observer.ts";
import { MAX_ENTRIES, Recorder } from "../watch/recorder.ts";
import { Examiner } from "./examiner.ts";
import { applyManifests } from "./object-steps.ts";
import { Performer } from "./performer.ts";
import { untilRouted } from "./routing.ts";
import type { Stage } from "./stage.ts";

const READY_LIMIT_MS = 120_000;
const LAST_ANSWER_LIMIT = workloadSeconds(2);

/** What takes and judges a run's steps. */
export interface Cast {
  readonly performer: Performer;
  readonly examiner: Examiner;
  readonly stage: Stage;
}

export interface RunOptions {
  /** In place of the drill's steps, for a run whose next step depends on what it has seen. */
  readonly script?: (cast: Cast) => Promise<void>;
  readonly clock: Clock;
  /** Interrupts the run, whose record then has the verdict `error`. */
  readonly signal: AbortSignal;
  readonly remark: (text: string) => void;
  /** The cluster is up, and the timeline fills from now on. */
  readonly onStart?: (cluster: Throwaway, timeline: Timeline) => void;
  readonly onStep?: (step: StepEntry) => void;
  readonly onCheck?: (check: Check) => void;
}

/** Runs a drill on a cluster of its own, and leaves nothing behind. Throws only if that cannot start. */
export async function runDrill(drill: Drill, options: RunOptions): Promise<RunRecord> {
  const cluster = await startThrowaway("drill", drill.cluster, options);
  const ending = new AbortController();
  // Each watch, load and wait listens.
  setMaxListeners(0, ending.signal);
  const limit = options.clock.after(workloadMs(MAX_RUN_MS), () =>
    ending.abort(new UserError("a drill can last 2h at most")),
  );
  const interrupt = (): void => ending.abort(new UserError("the run was interrupted"));
  options.signal.addEventListener("abort", interrupt);
  if (options.signal.aborted) interrupt();
  try {
    return await record(drill, cluster, { ...options, signal: ending.signal });
  } finally {
    options.signal.removeEventListener("abort", interrupt);
    limit.cancel();
    ending.abort();
    await cluster.dispose();
  }
}

async function record(drill: Drill, cluster: Throwaway, options: RunOptions): Promise<RunRecord> {
  const { clock, signal, onStep = () => {}, onCheck = () => {} } = options;
  const { api, control } = cluster;
  const recorder = new Recorder();
  const { timeline } = recorder;
  const { routingDelayMs } = configOf("", drill.cluster, "none");
  const stage: Stage = { routingDelayMs, api, control, clock, signal, timeline, names: drill.names };
  const observer = new Observer(recorder, api, control, clock);
  const examiner = new Examiner(stage, onCheck);
  const warnings = new Set<string>();
  api.onWarning = (warning) => void warnings.add(warning);
  const { isolation } = await control.status();
  options.onStart?.(cluster, timeline);

  let fromMs = clock.now().epochMs;
  const play = async (): Promise<void> => {
    await observer.start(signal);
    if (!(await setUp(drill, examiner, stage))) return;
    fromMs = clock.now().epochMs;
    const performer = new Performer(stage, examiner, observer, onStep);
    await (options.script?.({ performer, examiner, stage }) ?? takeSteps(drill, performer, examiner, stage));
  };
  const error = await untilAborted(play(), signal).then(
    () => undefined,
    (failure: unknown) => {
      if (failure instanceof UserError || failure instanceof ApiError) return failure.message;
      throw failure;
    },
  );
  const window = { fromMs, toMs: clock.now().epochMs };
  await clock
    .within(LAST_ANSWER_LIMIT, () => Promise.all([observer.readFaults(), observer.readDecisions()]))
    .catch(() => {});

  const doubts = [
    ...hostDoubts(timeline, window),
    ...observer.crashed.map((name) => `kubedrill's ${name} died, which the drill did not ask for`),
    ...(recorder.overflowed ? [`the run was too large to record: over ${MAX_ENTRIES} entries`] : []),
  ];
  const { name, about, file, variables, matrix } = drill;
  const { checks } = examiner;
  return {
    ...{ format: RECORD_FORMAT, name, about, file, variables, matrix, isolation, ...window },
    verdict: error === undefined ? verdictOf(checks, doubts) : "error",
    ...{ error, doubts, checks, warnings: [...warnings] },
    // Taking the cluster down is no part of the story.
    timeline: structuredClone(timeline),
  };
}

/** A step may be stuck on a frozen API server, and Ctrl-C must not wait for it. */
function untilAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    work.then(resolve, reject);
  });
}

async function setUp({ manifests, waitForReady }: Drill, examiner: Examiner, stage: Stage): Promise<boolean> {
  await applyManifests(manifests, stage);
  if (!waitForReady) return true;
  for (const { id, resource, source } of manifests) {
    if (!WORKLOAD_KINDS.includes(resource.kind)) continue;
    const ready = { type: "ready", of: stage.names.shorten(id) } as const;
    if (!(await examiner.waitFor(ready, source, { limitMs: READY_LIMIT_MS }))) return false;
  }
  await untilRouted(stage);
  return true;
}

async function takeSteps(
  drill: Drill,
  performer: Performer,
  examiner: Examiner,
  { clock }: Stage,
): Promise<void> {
  const whole = { atMs: clock.now().epochMs };
  examiner.phase = whole;
  for (const step of drill.steps) {
    const goesOn = await performer.take(step).catch((error: unknown) => {
      const known = error instanceof UserError || error instanceof ApiError;
      throw known ? new UserError(located(step.source, messageOf(error))) : error;
    });
    if (!goesOn) return performer.loads.stop("all");
  }
  await performer.loads.finish();
  examiner.phase = whole;
  await examiner.expect(drill.expected, clock.now().epochMs + 1);
}
