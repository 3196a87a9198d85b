import type { Probe } from "#kube/types";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import type { ProbeOutcome } from "./prober.ts";

type Result = "success" | "failure";

export interface ProbeState {
  readonly verdict: Result | "unknown";
  readonly last?: Result;
  readonly streak: number;
  /** Wall-clock time of the next probe. Absent once there is nothing left to learn. */
  readonly dueAtMs?: number;
}

export interface ProbeSubject {
  readonly kind: ProbeKind;
  readonly probe: Probe;
  readonly startedAtMs: number;
}

/**
 * A kubelet notices a new container about a second late, and then probes its readiness two or three
 * times outside the period. We notice at once, so for this long a closed port is asked again, uncounted.
 */
const PORT_OPENING_WINDOW_MS = 2000;
const MIN_RETRY_MS = 10;
const EXTRA_PROBE_AT_MS = 1000;
/** More than a timer is late by on an idle machine. */
const MAX_TIMER_LATENESS_MS = 5;

/** A new container gets no traffic until proven ready, and lives until proven dead. */
const FIRST_VERDICT = { readiness: "failure", liveness: "success", startup: "unknown" } as const;

const periodMsOf = ({ periodSeconds }: Probe): number => (periodSeconds || 10) * 1000;

/** Probes come on the ticks of their period, and the initial delay only skips ticks. */
export function beginProbing({ kind, probe, startedAtMs }: ProbeSubject, nowMs: number): ProbeState {
  const delayMs = (probe.initialDelaySeconds ?? 0) * 1000;
  const ageMs = Math.max(0, nowMs - startedAtMs);
  const ticks = Math.max(1, Math.ceil(Math.max(delayMs, ageMs) / periodMsOf(probe)));
  const atOnce = kind === "readiness" && ageMs >= delayMs;
  const dueAtMs = atOnce ? nowMs : startedAtMs + ticks * periodMsOf(probe);
  return { verdict: FIRST_VERDICT[kind], streak: 0, dueAtMs };
}

/**
 * Containers that started together are due together, and hold each other up. A probe that was held up
 * takes that moment for its tick, so that the crowd spreads out and does not meet again each period.
 */
export const realignIfLate = (state: ProbeState, nowMs: number): ProbeState =>
  nowMs - (state.dueAtMs ?? nowMs) > MAX_TIMER_LATENESS_MS ? { ...state, dueAtMs: nowMs } : state;

/** An outcome that does not count is neither reported nor measured. */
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
  // A probe that outlasts its period is followed at once, but missed ticks are not made up for.
  const dueAtMs =
    firstFailure && ageMs < PORT_OPENING_WINDOW_MS
      ? Math.max(nowMs, startedAtMs + EXTRA_PROBE_AT_MS)
      : Math.max(nowMs, (state.dueAtMs ?? nowMs) + periodMsOf(probe));
  if (result === "error") return { state: { ...state, dueAtMs }, counts: true };

  const streak = result === state.last ? state.streak + 1 : 1;
  const threshold = result === "success" ? probe.successThreshold || 1 : probe.failureThreshold || 3;
  const decided = streak >= threshold;
  const settled = decided && (kind === "startup" || (kind === "liveness" && result === "failure"));
  const verdict = decided ? result : state.verdict;
  return { state: { verdict, last: result, streak, dueAtMs: settled ? undefined : dueAtMs }, counts: true };
}
