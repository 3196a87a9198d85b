// The timing and thresholds of one probe, as a pure state machine. The rules are those of
// `pkg/kubelet/prober/worker.go`.
import type { Probe } from "#kube/types";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import type { ProbeOutcome } from "./prober.ts";

type Result = "success" | "failure";

export interface ProbeState {
  readonly verdict: Result | "unknown";
  readonly last?: Result;
  readonly streak: number;
  /** The wall-clock time of the next probe. It may have passed. Absent once the verdict is final. */
  readonly dueAtMs?: number;
}

/** A probe of a container instance. */
export interface ProbeSubject {
  readonly kind: ProbeKind;
  readonly probe: Probe;
  readonly startedAtMs: number;
}

/**
 * How long after a container's start a refused readiness probe is retried without being counted. A kubelet notices a
 * new container about a second late, and then probes its readiness two or three times outside the period. This agent
 * notices at once, and would otherwise count failures that a kubelet never sees.
 */
const PORT_OPENING_WINDOW_MS = 2000;
const MIN_RETRY_MS = 10;
const EXTRA_PROBE_AT_MS = 1000;
/** A machine that has slept for a night has missed too many ticks to list. */
const MAX_REPORTED_TICKS = 100;

/** A new container gets no traffic until proven ready, and lives until proven dead. */
const FIRST_VERDICT = { readiness: "failure", liveness: "success", startup: "unknown" } as const;

const periodMsOf = ({ periodSeconds }: Probe): number => (periodSeconds || 10) * 1000;

/**
 * Gives a probe's first state. Probes are sent on the ticks of their period, and the initial delay only skips ticks.
 */
export function beginProbing({ kind, probe, startedAtMs }: ProbeSubject, nowMs: number): ProbeState {
  const delayMs = (probe.initialDelaySeconds ?? 0) * 1000;
  const ageMs = Math.max(0, nowMs - startedAtMs);
  const ticks = Math.max(1, Math.ceil(Math.max(delayMs, ageMs) / periodMsOf(probe)));
  const atOnce = kind === "readiness" && ageMs >= delayMs;
  const dueAtMs = atOnce ? nowMs : startedAtMs + ticks * periodMsOf(probe);
  return { verdict: FIRST_VERDICT[kind], streak: 0, dueAtMs };
}

/**
 * Gives the state in which a probe is sent, and the lateness of each tick that it answers. As with a Go ticker, ticks
 * keep their times however late a probe is, and one probe answers all that have come.
 */
export function takeTicks(
  { probe }: ProbeSubject,
  state: ProbeState,
  nowMs: number,
): { readonly state: ProbeState; readonly latenessMs: readonly number[] } {
  const { dueAtMs = nowMs } = state;
  const periodMs = periodMsOf(probe);
  const lateMs = Math.max(0, nowMs - dueAtMs);
  const missed = Math.floor(lateMs / periodMs);
  if (missed === 0) return { state, latenessMs: [lateMs] };
  const length = Math.min(missed + 1, MAX_REPORTED_TICKS);
  return {
    state: { ...state, dueAtMs: dueAtMs + missed * periodMs },
    latenessMs: Array.from({ length }, (_, tick) => lateMs - tick * periodMs),
  };
}

/**
 * Gives the state after an outcome, and whether the outcome counts. One that does not is neither reported nor
 * measured.
 */
export function stepProbe(
  { kind, probe, startedAtMs }: ProbeSubject,
  state: ProbeState,
  outcome: ProbeOutcome,
  nowMs: number,
): { readonly state: ProbeState; readonly counts: boolean } {
  const { result } = outcome;
  const ageMs = nowMs - startedAtMs;
  const firstFailure =
    kind === "readiness" && result === "failure" && !state.last && state.verdict === result;
  if (firstFailure && outcome.refused && ageMs < PORT_OPENING_WINDOW_MS) {
    return { state: { ...state, dueAtMs: nowMs + Math.max(MIN_RETRY_MS, ageMs / 8) }, counts: false };
  }
  // After a probe that outlasts its period, the next tick has already come.
  const dueAtMs =
    firstFailure && ageMs < PORT_OPENING_WINDOW_MS
      ? Math.max(nowMs, startedAtMs + EXTRA_PROBE_AT_MS)
      : (state.dueAtMs ?? nowMs) + periodMsOf(probe);
  if (result === "error") return { state: { ...state, dueAtMs }, counts: true };

  const streak = result === state.last ? state.streak + 1 : 1;
  const threshold = result === "success" ? probe.successThreshold || 1 : probe.failureThreshold || 3;
  const decided = streak >= threshold;
  const isFinal = decided && (kind === "startup" || (kind === "liveness" && result === "failure"));
  const verdict = decided ? result : state.verdict;
  return { state: { verdict, last: result, streak, dueAtMs: isFinal ? undefined : dueAtMs }, counts: true };
}

/** Gives the state after the probes that were due before this time have succeeded, with their number and the last one's time. */
export function skipSuccesses(
  { probe }: ProbeSubject,
  state: ProbeState,
  nowMs: number,
): { readonly state: ProbeState; readonly count: number; readonly lastAtMs: number } {
  const { dueAtMs = nowMs, streak } = state;
  const periodMs = periodMsOf(probe);
  const count = Math.max(0, Math.ceil((nowMs - dueAtMs) / periodMs));
  const nextMs = dueAtMs + count * periodMs;
  return { state: { ...state, streak: streak + count, dueAtMs: nextMs }, count, lastAtMs: nextMs - periodMs };
}
