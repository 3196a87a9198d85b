import { formatMs } from "#base/amounts";
import { UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { StartedCluster } from "#driver/cluster-driver";
import { limitsOf } from "#driver/limits";
import { located } from "#input/validate";
import { lostNodeDoubts } from "#judge/host-doubts";
import { verdictOf } from "#judge/judge";
import { missedFaultDoubt } from "#judge/missed-faults";
import { missedRuleDoubt } from "#judge/missed-rules";
import { proxiedServicesWarnings } from "#judge/proxied-services";
import { isExpected } from "#kube/api-error";
import { BACKEND_SKIPPED } from "#kube/backend-events";
import { deschedulerWarnings } from "#record/descheduler-passes";
import { TRIGGER_STAND_IN } from "#kube/keda/objects";
import { RECORD_FORMAT } from "#record/format";
import type { RunRecord, Timeline } from "#record/record";
import { MAX_ENTRIES } from "#record/recorder/timeline-builder";
import { asksForCost } from "../file/cost-expectations.ts";
import { remarksOn, type Drill } from "../file/drill.ts";
import { imageRequestsFor } from "../manifests/image-requests.ts";
import type { Manifest } from "../manifests/manifests.ts";
import { WORKLOAD_KINDS } from "../objects/names.ts";
import { untilActedOn } from "./controller-effects.ts";
import { imageRuleProblems } from "./image-rules.ts";
import { install } from "./install.ts";
import { refOf } from "./object-steps.ts";
import { contentsOf, refuseUnsupportedSteps } from "./requirements.ts";
import { untilRouted } from "./routing.ts";
import { createSession, sharedAbortController, type DrillSession, type SessionOptions } from "./session.ts";
import { unhonouredFieldWarnings } from "./unhonoured-fields.ts";

const READY_TIMEOUT_MS = 120_000;
/** The virtual time beyond its limit in which a run may set up and wind down, so that its longest load fits. */
const SET_UP_ALLOWANCE_MS = 3_600_000;
const FINAL_READ_TIMEOUT = realSeconds(2);
const DELAY_LINE_WARNING =
  "This kernel has no netem, so a process delayed packets. That adds about 1ms, and more on a busy host, and it can hold delayed traffic to tens of megabits a second.";

/** The options of a run. A run that `signal` interrupts has the verdict `error`. */
export interface RunOptions extends SessionOptions {
  /** Runs in place of the drill's steps, for a run whose next step depends on what it has seen. */
  readonly script?: (session: DrillSession) => Promise<void>;
  /** Waits for each Helm hook of the manifests, in place of ending the run at one that fails. */
  readonly awaitHook?: (hook: Manifest, session: DrillSession) => Promise<boolean>;
  /** Gives the manifests to apply in place of the drill's, once the cluster is up and has its images. */
  readonly adaptManifests?: (manifests: readonly Manifest[], session: DrillSession) => readonly Manifest[];
  readonly remark: (text: string) => void;
  readonly showProgress?: (text: string) => void;
  /** Called once the cluster is up, with the timeline that fills from then on. */
  readonly onStart?: (cluster: StartedCluster, timeline: Timeline) => void;
}

/**
 * Runs a drill on a cluster of its own, and leaves nothing behind. Throws if the driver cannot run a step or start the
 * cluster. The caller must put the record through `redactReport`.
 */
export async function runDrill(drill: Drill, options: RunOptions): Promise<RunRecord> {
  const { driver, remark, showProgress, signal } = options;
  refuseUnsupportedSteps(driver, drill.steps);
  const cluster = await driver.start({
    namePrefix: "drill",
    settings: drill.cluster,
    images: imageRequestsFor(
      drill.images,
      drill.manifests.map(({ object }) => object),
    ),
    contents: contentsOf(drill),
    remark,
    showProgress,
    signal,
  });
  const abortController = sharedAbortController();
  const { maxRunMs } = limitsOf(driver);
  const limit = driver.clock.after(realMs(maxRunMs + (cluster.virtualTime ? SET_UP_ALLOWANCE_MS : 0)), () =>
    abortController.abort(new UserError(`a drill can last ${formatMs(maxRunMs)} at most`)),
  );
  const interrupt = (): void => abortController.abort(new UserError("the run was interrupted"));
  options.signal.addEventListener("abort", interrupt);
  if (options.signal.aborted) interrupt();
  try {
    return await runAndRecord(drill, cluster, { ...options, signal: abortController.signal });
  } finally {
    options.signal.removeEventListener("abort", interrupt);
    limit.cancel();
    abortController.abort();
    await cluster.dispose();
  }
}

async function runAndRecord(drill: Drill, cluster: StartedCluster, options: RunOptions): Promise<RunRecord> {
  const { signal } = options;
  const { api, control, clock } = cluster;
  const session = createSession(cluster, drill, options);
  const { recorder, checker } = session;
  const { timeline } = recorder;
  const warnings = new Set<string>();
  api.onWarning = (warning) => warnings.add(warning);
  const { isolation, hasProxiedServices } = await control.status();
  if (hasProxiedServices) timeline.proxiedServices = { withTrafficPolicy: [] };
  options.onStart?.(cluster, timeline);

  let fromMs = clock.now().epochMs;
  const run = async (): Promise<void> => {
    await recorder.start(signal);
    await session.stepRunner.queues.open(
      drill.steps.flatMap((step) => (step.type === "queue" ? step.name : [])),
    );
    if (!(await setUp(drill, session, options))) return;
    fromMs = clock.now().epochMs;
    await (options.script?.(session) ?? runSteps(drill, session));
  };
  const error = await untilAborted(run(), signal).then(
    () => undefined,
    (failure: unknown) => {
      if (isExpected(failure)) return failure.message;
      throw failure;
    },
  );
  const window = { fromMs, toMs: clock.now().epochMs };
  await clock.within(FINAL_READ_TIMEOUT, () => recorder.readRemaining()).catch(() => {});

  const findings = await cluster.findings?.().catch((failure: unknown) => {
    if (!isExpected(failure)) throw failure;
    return { doubts: [failure.message], warnings: [] };
  });
  const { checks } = checker;
  const rules = imageRuleProblems(drill, timeline);
  // A drill that only waits has no check to carry this doubt.
  const missedFault =
    checks.length === 0 && !options.script ? missedFaultDoubt({ timeline, window }) : undefined;
  // A rule may have been in force in no window that was judged.
  const missedRule = checks.every(({ outcome }) => outcome === "pass")
    ? missedRuleDoubt({ timeline, window })
    : undefined;
  const doubts = [
    ...rules.doubts,
    ...(findings?.doubts ?? []),
    ...[missedFault, missedRule].filter((doubt) => doubt !== undefined),
    ...lostNodeDoubts(timeline, window),
    ...recorder.crashed.map((name) => `kubedrill's ${name} died, which the drill did not ask for`),
    ...(recorder.overflowed ? [`the run was too large to record: over ${MAX_ENTRIES} entries`] : []),
  ];
  const { name, about, file, variables, matrix, withoutFix } = drill;
  return {
    format: RECORD_FORMAT,
    name,
    about,
    file,
    variables,
    matrix,
    withoutFix: withoutFix || undefined,
    asksForCost: asksForCost(drill) || undefined,
    isolation,
    driver: options.driver.description,
    ...window,
    verdict: error === undefined ? verdictOf(checks, doubts) : "error",
    error,
    doubts,
    checks,
    warnings: [
      // Only an Event tells of a backend that was skipped for a controller's write.
      ...new Set([
        ...warnings,
        ...timeline.events.flatMap(({ reason, message }) =>
          [BACKEND_SKIPPED, TRIGGER_STAND_IN].includes(reason) ? [message] : [],
        ),
      ]),
      ...rules.warnings,
      ...deschedulerWarnings(timeline.deschedulerPasses),
      ...(findings?.warnings ?? []),
      ...proxiedServicesWarnings(timeline),
      ...(recorder.hasUsedDelayLine ? [DELAY_LINE_WARNING] : []),
      ...unhonouredFieldWarnings(timeline),
      ...remarksOn(drill.steps),
    ],
    // The timeline is copied, so that the cluster's shutdown is not recorded.
    timeline: structuredClone(timeline),
  };
}

/**
 * Rejects as soon as the signal aborts: a step may be stuck on a frozen API server, and Ctrl-C must not wait for it.
 */
function untilAborted(work: Promise<void>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener("abort", abort);
    if (signal.aborted) abort();
    work.then(resolve, reject);
  });
}

/** Applies the manifests, and waits for them. Gives false if a workload did not become ready. */
async function setUp(
  { manifests, waitForReady }: Drill,
  session: DrillSession,
  { awaitHook, adaptManifests }: RunOptions,
): Promise<boolean> {
  const { checker, recorder, context } = session;
  const adapted = adaptManifests?.(manifests, session) ?? manifests;
  await install(adapted, context, awaitHook && ((hook) => awaitHook(hook, session)));
  if (!waitForReady) {
    await untilActedOn(manifests.map(refOf), context, recorder);
    await recorder.catchUp();
    return true;
  }
  // An external cluster may have to add nodes and pull images.
  const limitMs = READY_TIMEOUT_MS + 3 * (context.realNodes?.podStartMs ?? 0);
  for (const { id, resource, source } of manifests) {
    if (!WORKLOAD_KINDS.includes(resource.kind)) continue;
    const ready = { type: "ready", of: context.names.shorten(id) } as const;
    if (!(await checker.waitFor(ready, source, { limitMs, isSetUp: true }))) return false;
  }
  await untilRouted(context);
  return true;
}

async function runSteps(
  drill: Drill,
  { stepRunner, checker, context: { clock } }: DrillSession,
): Promise<void> {
  const wholeRun = { atMs: clock.now().epochMs };
  checker.phase = wholeRun;
  for (const step of drill.steps) {
    const canContinue = await stepRunner.run(step).catch((error: unknown) => {
      throw isExpected(error) ? new UserError(located(step.source, error.message)) : error;
    });
    if (!canContinue) return stepRunner.abandon();
  }
  await stepRunner.finish();
  checker.phase = wholeRun;
  await checker.expect(drill.expected, clock.now().epochMs + 1);
}
