import { countsText, formatMs } from "#base/amounts";
import { plural } from "#base/words";
import { failedUntilMs } from "#load/results";
import {
  changesSomething,
  indexOfPods,
  podIdIn,
  type RecordedLoad,
  type RecordedPod,
  type RunRecord,
  type StepEntry,
  type Window,
} from "#record/record";
import { FailureExplainer, type Failure } from "./explain.ts";
import { phasesOf } from "./phases.ts";
import { fastForwardedMs, timeFormatterOf } from "./wording.ts";

/** A group of failed requests of one load and phase that are close in time and have one explanation. */
export interface Burst extends Window {
  readonly load: string;
  readonly phase?: string;
  /** Set if the drill expects failures in that phase. */
  readonly isExpected?: boolean;
  /** The burst's length in cluster time. Set if a fast-forward made that longer than its real time. */
  readonly clusterMs?: number;
  readonly failed: number;
  readonly failuresByCause: Readonly<Record<string, number>>;
  readonly why: string;
  readonly evidence: readonly string[];
  /** The last step before the burst that changed something. It need not be the cause. */
  readonly afterStep?: { readonly atMs: number; readonly text: string };
}

const MAX_PAUSE_MS = 3000;

const failuresOf = ({ seconds }: RecordedLoad): Failure[] =>
  seconds
    .flatMap((second) =>
      second.failures.map((group) => {
        const { cause, pod, count, firstAtMs } = group;
        return { cause, pod, count, fromMs: firstAtMs, toMs: failedUntilMs(group, second) };
      }),
    )
    .sort((a, b) => a.fromMs - b.fromMs);

/** The last change before that time. Of several alike in a row, such as a restart of each workload, it is the pod's own. */
function stepBefore(
  changes: readonly StepEntry[],
  atMs: number,
  pod: RecordedPod | undefined,
): Burst["afterStep"] {
  const earlier = changes.filter((step) => step.atMs <= atMs);
  const last = earlier.at(-1);
  if (!last) return undefined;
  const alike = earlier.slice(
    earlier.findLastIndex((step) => step.type !== last.type || last.atMs - step.atMs > MAX_PAUSE_MS) + 1,
  );
  const ending = `/${pod?.workload?.split("/").at(-1)}`;
  const step = alike.findLast(({ text }) => text.split(" ").some((word) => word.endsWith(ending))) ?? last;
  return { atMs: step.atMs, text: step.text };
}

/** Groups a run's failed requests into bursts, oldest first. Every failed request is in exactly one. */
export function burstsOf(record: Pick<RunRecord, "fromMs" | "timeline" | "checks">): Burst[] {
  const { timeline } = record;
  const explainer = new FailureExplainer(timeline, timeFormatterOf(record));
  const changes = timeline.steps.filter(changesSomething);
  const [phases, pods] = [phasesOf(record), indexOfPods(timeline.pods)];
  const bursts: Burst[] = [];
  for (const load of timeline.loads) {
    const latest = new Map<string, number>();
    for (const failure of failuresOf(load)) {
      const { fromMs, toMs, cause, count } = failure;
      const { why, evidence, struckAtMs = 0 } = explainer.explain(failure, load);
      const { name: phase, isMeantToFail } = phases.findLast((each) => each.fromMs <= fromMs) ?? {};
      const open = bursts[latest.get(why) ?? -1];
      const continues = open && open.phase === phase && fromMs - open.toMs <= MAX_PAUSE_MS;
      if (!continues) latest.set(why, bursts.length);
      // A request that was cut short or timed out may have been sent just before the step.
      const firstSecondEndMs = Math.min(toMs, fromMs + 1000);
      const sentMs = cause === "timeout" || cause === "reset" ? firstSecondEndMs - 1 : fromMs;
      const soFar: Burst = continues
        ? open
        : {
            fromMs,
            toMs,
            load: load.name,
            phase,
            ...(isMeantToFail && { isExpected: true }),
            failed: 0,
            failuresByCause: {},
            why,
            evidence: [],
            afterStep: stepBefore(
              changes,
              Math.max(sentMs, struckAtMs),
              pods.get(podIdIn(load, failure.pod))?.[0],
            ),
          };
      bursts[latest.get(why) ?? 0] = {
        ...soFar,
        toMs: Math.max(toMs, soFar.toMs),
        failed: soFar.failed + count,
        failuresByCause: { ...soFar.failuresByCause, [cause]: (soFar.failuresByCause[cause] ?? 0) + count },
        evidence: [...new Set([...soFar.evidence, ...evidence])],
      };
    }
  }
  return bursts
    .map((burst) => ({ ...burst, clusterMs: fastForwardedMs(timeline, burst) }))
    .sort((a, b) => a.fromMs - b.fromMs);
}

export const EXPECTED_BURST_NOTE = "The drill expects failures in this phase";

export function burstHeadline({ failed, load, failuresByCause, clusterMs: ms, fromMs, toMs }: Burst): string {
  const length =
    ms === undefined
      ? ""
      : ` over about ${formatMs(ms)} of cluster time, or ${formatMs(toMs - fromMs)} of real time`;
  return `${plural(failed, "request")} to ${load} failed (${countsText(failuresByCause)})${length}`;
}

/** The `most` largest bursts, still oldest first. */
export function largestBursts(bursts: readonly Burst[], most: number): Burst[] {
  const kept = new Set(bursts.toSorted((a, b) => b.failed - a.failed).slice(0, most));
  return bursts.filter((burst) => kept.has(burst));
}
