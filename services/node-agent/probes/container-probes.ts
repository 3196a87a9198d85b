import type { Histogram, Registry } from "prom-client";
import type { Clock, Timer } from "#base/clock";
import { realMs } from "#base/time";
import { warning, type EventNote } from "#component/event-recorder";
import type { ProbeKind } from "#protocol/messages/probe-streak";
import { latencyHistogram } from "#telemetry/metrics";
import type { ContainerHealth } from "../state/pod-state.ts";
import {
  beginProbing,
  skipSuccesses,
  stepProbe,
  takeTicks,
  type ProbeState,
  type ProbeSubject,
} from "./probe-state.ts";
import type { ProbeOutcome, Prober, ProbeTarget } from "./prober.ts";

export const PROBE_TITLES = { startup: "Startup", readiness: "Readiness", liveness: "Liveness" } as const;

export interface ProbeListener {
  readonly onOutcome: (kind: ProbeKind, outcome: ProbeOutcome, seconds: number) => void;
  /** Told of probes that were not sent, as the prober had vouched for them. */
  readonly onSkipped?: (kind: ProbeKind, count: number, lastAtMs: number) => void;
  readonly onHealth: (health: ContainerHealth) => void;
}

/** Gives the event for a probe's outcome, in the words of `pkg/kubelet/prober/prober.go`. */
export function probeEvent(kind: ProbeKind, outcome: ProbeOutcome): EventNote | undefined {
  const probe = `${PROBE_TITLES[kind]} probe`;
  switch (outcome.result) {
    case "success":
      return outcome.warning ? warning("ProbeWarning", `${probe} warning: ${outcome.warning}`) : undefined;
    case "failure":
      return warning("Unhealthy", `${probe} failed: ${outcome.message}`);
    case "error":
      return warning("Unhealthy", `${probe} errored and resulted in unknown state: ${outcome.message}`);
  }
}

/** Bounds between the usual ones, since lateness is mostly a matter of milliseconds. */
const FINER_BUCKETS_SECONDS = [0.002, 0.015, 0.02, 0.03, 0.04, 0.075, 0.15];

const latenessHistogram = (metrics: Registry): Histogram =>
  latencyHistogram(
    metrics,
    "kubedrill_probe_lateness_seconds",
    "Time from each tick of a probe's period to the sending of a probe.",
    [],
    FINER_BUCKETS_SECONDS,
  );

interface ActiveProbe {
  readonly timer: Timer;
  readonly call: AbortController;
  /** Set while the prober vouches for the probe. */
  readonly reportSkipped?: () => void;
}

/** Runs the probes of one container instance. Readiness and liveness probes wait for the startup probe to succeed. */
export class ContainerProbes {
  private readonly active = new Map<ProbeKind, ActiveProbe>();
  private terminating = false;

  constructor(
    private readonly target: ProbeTarget,
    private readonly startedAtMs: number,
    private health: ContainerHealth,
    private readonly listener: ProbeListener,
    private readonly deps: { readonly clock: Clock; readonly prober: Prober; readonly metrics?: Registry },
  ) {
    if (health.started) this.beginAfterStartup();
    else this.begin("startup");
  }

  /** Stops the probes that could restart the container. A terminating pod's readiness still steers traffic. */
  keepOnlyReadiness(): void {
    this.terminating = true;
    this.end("startup");
    this.end("liveness");
  }

  stop(): void {
    this.keepOnlyReadiness();
    this.end("readiness");
  }

  /** Tells the listener of the probes that have been skipped so far. */
  reportSkipped(): void {
    for (const active of this.active.values()) active.reportSkipped?.();
  }

  private beginAfterStartup(): void {
    this.begin("readiness");
    if (!this.terminating) this.begin("liveness");
  }

  private begin(kind: ProbeKind): void {
    const probe = this.target.container[`${kind}Probe`];
    if (!probe) return;
    const subject = { kind, probe, startedAtMs: this.startedAtMs };
    const state = beginProbing(subject, this.deps.clock.now().epochMs);
    const adoptedReady = kind === "readiness" && this.health.ready;
    this.schedule(subject, adoptedReady ? { ...state, verdict: "success" } : state, new AbortController());
  }

  private end(kind: ProbeKind): void {
    this.active.get(kind)?.reportSkipped?.();
    this.active.get(kind)?.timer.cancel();
    this.active.get(kind)?.call.abort();
    this.active.delete(kind);
  }

  private schedule(subject: ProbeSubject, state: ProbeState, call: AbortController): void {
    if (state.dueAtMs === undefined) return;
    const { clock } = this.deps;
    const delay = realMs(Math.max(0, state.dueAtMs - clock.now().epochMs));
    this.active.set(subject.kind, {
      call,
      timer: clock.after(delay, () => void this.probe(subject, state, call)),
    });
  }

  /** Sends no probes for as long as the prober vouches for their success. Gives false if it does not. */
  private skipWhileVouchedFor(subject: ProbeSubject, first: ProbeState, call: AbortController): boolean {
    const { clock, prober } = this.deps;
    const { kind, probe } = subject;
    if (
      !prober.vouch ||
      first.last !== "success" ||
      first.verdict !== "success" ||
      first.dueAtMs === undefined
    )
      return false;
    let state = first;
    const reportSkipped = (): void => {
      const skipped = skipSuccesses(subject, state, clock.now().epochMs);
      state = skipped.state;
      if (skipped.count > 0) this.listener.onSkipped?.(kind, skipped.count, skipped.lastAtMs);
    };
    const cancel = prober.vouch(kind, probe, this.target, () => {
      if (this.active.get(kind)?.reportSkipped !== reportSkipped) return;
      reportSkipped();
      this.schedule(subject, state, call);
    });
    if (cancel) this.active.set(kind, { call, timer: { cancel }, reportSkipped });
    return cancel !== undefined;
  }

  private async probe(subject: ProbeSubject, before: ProbeState, call: AbortController): Promise<void> {
    const { clock, prober, metrics } = this.deps;
    const { state: sent, latenessMs } = takeTicks(subject, before, clock.now().epochMs);
    if (metrics) for (const ms of latenessMs) latenessHistogram(metrics).observe(ms / 1000);
    const startedMs = clock.monotonicMs();
    const outcome = await prober.probe(subject.kind, subject.probe, this.target, call.signal);
    if (call.signal.aborted) return;
    const { state, counts } = stepProbe(subject, sent, outcome, clock.now().epochMs);
    if (outcome.result !== "success" || !this.skipWhileVouchedFor(subject, state, call))
      this.schedule(subject, state, call);
    if (counts) this.listener.onOutcome(subject.kind, outcome, (clock.monotonicMs() - startedMs) / 1000);
    if (state.verdict !== before.verdict) this.applyVerdict(subject.kind, state.verdict === "success");
  }

  private applyVerdict(kind: ProbeKind, passed: boolean): void {
    if (kind === "readiness") this.health = { ...this.health, ready: passed };
    else if (!passed) this.health = { ...this.health, failed: kind };
    else {
      this.health = { started: true, ready: !this.target.container.readinessProbe };
      this.beginAfterStartup();
    }
    this.listener.onHealth(this.health);
  }
}
