import { epochMsOf } from "#base/time";
import { parseServingSettings, type ServingSettings } from "#images/stand-in-ports";
import { findCondition } from "#kube/conditions";
import { isPodReady, probeAllowanceMs } from "#kube/pods";
import type { Container, ContainerStatus, Event, Pod, Probe } from "#kube/types";
import { asWarning, stuck, waiting, warning, type Finding, type OptionalLine } from "./finding.ts";
import { unknownPortName, unservedTarget, type WrongTarget } from "./probe-targets.ts";
import { lastSeenMs, type SnapshotView } from "./snapshot-view.ts";

export type ProbeKind = "startup" | "readiness" | "liveness";

/** A container that is being diagnosed, with its pod and its status. */
export interface ContainerContext {
  readonly view: SnapshotView;
  readonly pod: Pod;
  readonly container: Container;
  readonly status: ContainerStatus;
}

/** A limit that throttles a container in a smaller share of periods is not a plausible cause of a slow answer. */
const THROTTLED_SHARE = 0.25;
/** The fewest periods to judge throttling by. Almost any container is throttled for a moment as it starts. */
const MIN_PERIODS = 20;
/** How much older an event can seem than it is, as its time is in whole seconds and it is sent late. */
const EVENT_LAG_MS = 2000;
const TIMED_OUT = /deadline exceeded|timeout|timed out/i;

export const eventOf = (
  { view, pod, container }: ContainerContext,
  reason: string,
  message = /(?:)/,
): Event | undefined =>
  view.event(
    pod,
    [reason],
    (event) =>
      Boolean(event.involvedObject.fieldPath?.endsWith(`{${container.name}}`)) &&
      message.test(event.message ?? ""),
  );

const failureOf = (context: ContainerContext, kind: ProbeKind): Event | undefined =>
  eventOf(context, "Unhealthy", new RegExp(`^(\\(combined.*?\\): )?${kind} probe`, "i"));

export const isStandIn = (context: ContainerContext): boolean =>
  context.view.reading(context.pod, context.container.name)?.program === "stand-in" ||
  eventOf(context, "StandIn") !== undefined;

export function standInLine(context: ContainerContext): OptionalLine {
  if (!isStandIn(context)) return false;
  // Only the node knows what keeps the real image from running, and its event ends with that advice.
  const advice = /; to use the real image, .*/.exec(eventOf(context, "StandIn")?.message ?? "")?.[0] ?? "";
  return `the stand-in runs in place of ${context.container.image}, so this is its behaviour, not your app's${advice}`;
}

/**
 * The ports and paths that a stand-in serves. Only a running container has a reading, so the StandIn event is the
 * fallback.
 */
const servedBy = (context: ContainerContext): ServingSettings =>
  context.view.reading(context.pod, context.container.name)?.profile ??
  parseServingSettings(eventOf(context, "StandIn")?.message ?? "");

function wrongTarget(context: ContainerContext, kind: ProbeKind, failure: string): WrongTarget | undefined {
  const { pod, container } = context;
  const field = `${kind}Probe` as const;
  const unknownName = unknownPortName(container, field);
  if (unknownName || !isStandIn(context)) return unknownName;
  return unservedTarget({ podSpec: pod.spec, container, field }, servedBy(context), failure);
}

/**
 * The warning on a liveness probe that cannot be sent. Such a probe restarts nothing, so a ready container shows no
 * other sign of it.
 */
export function unsentLivenessFindings({ container }: ContainerContext): Finding[] {
  const wrong = unknownPortName(container, "livenessProbe");
  const summary = `The liveness probe of container ${container.name} never runs`;
  return wrong ? [warning("wrong-port", summary, [wrong.evidence], [wrong.change])] : [];
}

function probeActionText({ httpGet, tcpSocket, grpc, exec }: Probe): string {
  if (httpGet) return `GET ${httpGet.path ?? "/"} on port ${httpGet.port}`;
  if (exec) return `runs ${exec.command?.join(" ")}`;
  return grpc ? `gRPC on port ${grpc.port}` : `TCP on port ${tcpSocket?.port}`;
}

function probeLine(kind: ProbeKind, probe: Probe): string {
  const { periodSeconds = 10, timeoutSeconds = 1, failureThreshold = 3 } = probe;
  const delay = probe.initialDelaySeconds ? ` after ${probe.initialDelaySeconds}s` : "";
  return `${kind}Probe: ${probeActionText(probe)}, every ${periodSeconds}s${delay}, time-out ${timeoutSeconds}s, failureThreshold ${failureThreshold}`;
}

function throttling({ view, pod, container }: ContainerContext): string | undefined {
  const { cpuPeriods = 0, throttledPeriods = 0 } = view.reading(pod, container.name) ?? {};
  if (cpuPeriods < MIN_PERIODS || throttledPeriods < cpuPeriods * THROTTLED_SHARE) return undefined;
  const limit = (container.resources?.limits ?? pod.spec.resources?.limits)?.cpu;
  const share = Math.round((100 * throttledPeriods) / cpuPeriods);
  return `its CPU limit${limit ? ` of ${limit}` : ""} throttled it in ${share}% of ${cpuPeriods} periods`;
}

export function throttlingFindings(context: ContainerContext): Finding[] {
  const evidence = throttling(context);
  const summary = `Container ${context.container.name} has been throttled by its CPU limit`;
  const change = "Raise or remove resources.limits.cpu.";
  return evidence ? [warning("throttled", summary, [evidence, standInLine(context)], [change])] : [];
}

function changesFor(context: ContainerContext, kind: ProbeKind, failure: string): OptionalLine[] {
  const { container } = context;
  const field = `${kind}Probe`;
  if (TIMED_OUT.test(failure)) {
    const mayBeThrottled = throttling(context) ?? container.resources?.limits?.cpu;
    return [
      throttling(context) && "Raise or remove resources.limits.cpu.",
      `Raise ${field}.timeoutSeconds or failureThreshold if the app is only slow${mayBeThrottled ? ", as under its CPU limit" : ""}; otherwise find out why it hangs.`,
    ];
  }
  if (/refused/.test(failure)) {
    return [
      `Check that the app listens on the port of ${field}, and on all addresses.`,
      kind === "startup" && "If it is only slow to start, raise startupProbe.failureThreshold.",
      kind === "liveness" && !container.startupProbe && "If it is only slow to start, add a startupProbe.",
    ];
  }
  if (/statuscode: 40[0-5]/.test(failure)) return [`Correct ${field}.httpGet: the app refuses that request.`];
  return [
    `Find why the app reports itself unhealthy, in its log and its dependencies, or correct ${field}.`,
    kind === "startup" && "If it is only slow to start, raise startupProbe.failureThreshold.",
    kind === "liveness" && "Keep dependencies out of livenessProbe: a restart does not fix them.",
  ];
}

/** The finding on a failing probe. `effect` ends the summary, and `more` is evidence of that effect. */
export function probeFinding(
  context: ContainerContext,
  kind: ProbeKind,
  effect: string,
  more: readonly OptionalLine[] = [],
): Finding {
  const { view, pod, container } = context;
  const probe = container[`${kind}Probe`];
  const failure = failureOf(context, kind);
  const message = failure?.message ?? "";
  const wrong = wrongTarget(context, kind, message);
  const isExplained = wrong !== undefined && !wrong.isUncertain;
  const throttled = !isExplained && TIMED_OUT.test(message) ? throttling(context) : undefined;
  const { starvedMs = 0, cpuMs = 0 } = view.reading(pod, container.name) ?? {};
  return stuck(
    "failing-probe",
    `Container ${container.name} fails its ${kind} probe${throttled ? " while throttled by its CPU limit" : ""}, ${effect}`,
    [
      view.quote(failure),
      probe && probeLine(kind, probe),
      wrong?.evidence,
      throttled,
      !isExplained &&
        starvedMs > Math.max(1000, cpuMs / 2) &&
        `this host was too busy to give it ${Math.round(starvedMs / 1000)}s of the CPU that it asked for, which may be the real cause`,
      ...more,
      standInLine(context),
    ],
    [...(isExplained ? [] : changesFor(context, kind, message)), wrong?.change],
  );
}

/** When the pod last became ready or unready. */
function readinessChangedMs({ pod }: ContainerContext): number {
  const changedAt = findCondition(pod.status.conditions, "Ready")?.lastTransitionTime;
  return changedAt === undefined ? 0 : epochMsOf(changedAt);
}

/** Whether a container that is running and not ready has been ready since it started. */
export function wasReady(context: ContainerContext): boolean {
  const { view, container, status } = context;
  const startedMs = view.snapshot.nowMs - view.msSince(status.state?.running?.startedAt);
  if (!container.readinessProbe || (container.startupProbe && !status.started)) return false;
  return readinessChangedMs(context) > startedMs + 1000;
}

/** The warnings on a ready container whose probes have just failed. They are the first sign of a hang. */
export function recentProbeFindings(context: ContainerContext): Finding[] {
  const { view, container, status } = context;
  const { nowMs } = view.snapshot;
  const startedMs = nowMs - view.msSince(status.state?.running?.startedAt);
  // Failures from before it became ready belong to its start.
  const sinceMs = Math.max(startedMs, readinessChangedMs(context));
  return (["readiness", "liveness"] as const).flatMap((kind) => {
    const failure = failureOf(context, kind);
    if (!isPodReady(context.pod) || !failure || lastSeenMs(failure) <= sinceMs) return [];
    // A success leaves no event, so a failure with none after it within a period is over.
    const { periodSeconds = 10, timeoutSeconds = 1 } = container[`${kind}Probe`] ?? {};
    if (nowMs - lastSeenMs(failure) > 1000 * (periodSeconds + timeoutSeconds) + EVENT_LAG_MS) return [];
    const summary = `Container ${container.name} has just failed a ${kind} probe, and is still ready`;
    return [{ ...asWarning(probeFinding(context, kind, "")), summary }];
  });
}

/** The finding on a container that is running and not ready. */
export function unreadyFinding(context: ContainerContext): Finding {
  const { view, container, status } = context;
  const startedAt = status.state?.running?.startedAt;
  const startedMs = view.snapshot.nowMs - view.msSince(startedAt);
  const kind = container.startupProbe && !status.started ? "startup" : "readiness";
  const probe = container[`${kind}Probe`];
  const running = `it has run for ${view.age(startedAt)}`;
  const allowed =
    probeAllowanceMs(probe) + (kind === "readiness" ? probeAllowanceMs(container.startupProbe) : 0);
  if (probe && (wasReady(context) || view.msSince(startedAt) > allowed)) {
    return probeFinding(context, kind, "so the pod gets no traffic", [running]);
  }
  const failure = eventOf(context, "Unhealthy");
  if (probe && failure && lastSeenMs(failure) >= startedMs) {
    return { ...probeFinding(context, kind, "but may still be starting", [running]), severity: "waiting" };
  }
  return waiting("starting", `Container ${container.name} is starting`, [
    running,
    probe && probeLine(kind, probe),
  ]);
}
