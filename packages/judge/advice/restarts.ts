// Advice for containers that exited though no step had disrupted them.
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import { allContainers } from "#kube/pods";
import type { Probe } from "#kube/types";
import { startErrorCause } from "#protocol/messages/start-errors";
import { parseProfile } from "#protocol/settings/stand-in-profile";
import {
  during,
  inForce,
  withoutNamespace,
  type Advice,
  type EventEntry,
  type Timeline,
  type Window,
  type RecordedContainer,
  type RecordedPod,
} from "#record/record";
import { outagesOf } from "../availability.ts";
import { shutdownEnding } from "../shutdowns.ts";
import { brokenDependencyOf } from "../dependencies.ts";
import { probeKillsOf, type ProbeKill } from "../probe-kills.ts";
import { portNumberIn } from "./serving-container.ts";
import { containerPatch, containerWords, podsOfWorkload, type Workload } from "./workloads.ts";

/** The longest time from an injected crash to the report of its exit. */
const MAX_REPORTING_MS = 30_000;

/** A container that uses more CPU than this before it is killed may still be starting. */
const STARTING_CPU_MILLIS = 20;

export type ContainerExit = RecordedContainer["exits"][number] & {
  readonly pod: RecordedPod;
  readonly container: RecordedContainer;
};

/**
 * The exits that no deletion, injected crash, shutdown or lost node accounts for, and that are not a container's normal
 * completion.
 */
export function unexpectedExitsOf(
  timeline: Timeline,
  pods: readonly RecordedPod[],
  window: Window,
): ContainerExit[] {
  const kills = outagesOf(timeline.faults).filter(({ endsProcesses }) => endsProcesses);
  return pods.flatMap((pod) =>
    pod.containers.flatMap((container) =>
      during(container.exits, window)
        .filter((exit) => {
          const { atMs, exitCode } = exit;
          const run = {
            fromMs: container.exits[container.exits.indexOf(exit) - 1]?.atMs ?? pod.states[0]?.atMs ?? 0,
            toMs: atMs + 1,
          };
          const wasCrashed = during(timeline.steps, run).some(
            (step) =>
              step.injected?.fault === "crash" &&
              step.injected.pods.includes(pod.name) &&
              atMs - step.atMs < MAX_REPORTING_MS,
          );
          const wasLost = kills.some(
            ({ node, fromMs, toMs }) => node === pod.node && fromMs < run.toMs && toMs > run.fromMs,
          );
          const wasDeleted = pod.states.some((entry) => entry.state === "terminating" && entry.atMs <= atMs);
          const wasShutDown = exit.reason !== "OOMKilled" && shutdownEnding(timeline, pod, atMs);
          return (
            !wasCrashed && !wasLost && !wasShutDown && !wasDeleted && (exitCode !== 0 || !container.runsOnce)
          );
        })
        .map((exit) => ({ ...exit, pod, container })),
    ),
  );
}

function probeTargetText({ httpGet, exec }: Probe, port: number | undefined): string | undefined {
  if (httpGet) return `GET ${httpGet.path ?? "/"} on port ${httpGet.port}`;
  return port ? `port ${port}` : exec?.command?.join(" ");
}

function probeKillAdvice(
  workload: Workload,
  timeline: Timeline,
  kills: readonly [ProbeKill, ...ProbeKill[]],
): Advice {
  const [{ pod, container: name, probe: kind, atMs, failure = "" }] = kills;
  const { target: of, podSpec } = workload;
  const setting = `${kind}Probe` as const;
  const probe = allContainers(podSpec).find((each) => each.name === name)?.[setting] ?? {};
  const { profile = {}, program, usage = [] } = pod.containers.find((each) => each.name === name) ?? {};
  const evidence = [
    `it restarted container ${name} ${plural(kills.length, "time")}`,
    ...(failure ? [failure] : []),
  ];
  const because = (why: string): string => `Its ${kind} probe restarts it ${why}`;
  const broken = brokenDependencyOf(timeline, pod, { fromMs: atMs - 3000, toMs: atMs - 500 });
  if (broken?.isKnown && !failure.includes("refused")) {
    return {
      of,
      because: because("when a Service that it calls is down"),
      evidence: [...evidence, `${broken.chain.map(withoutNamespace).join(" → ")} could not answer`],
      setting,
      change: `Keep dependencies out of the path that ${setting} asks for: a restart does not fix them.`,
    };
  }
  if (/deadline exceeded|timeout|timed out/i.test(failure)) {
    const lenientTiming = {
      timeoutSeconds: Math.max(10, probe.timeoutSeconds ?? 0),
      failureThreshold: Math.max(6, probe.failureThreshold ?? 0),
    };
    return {
      of,
      because: because("when it is slow to answer"),
      evidence,
      setting,
      change: `If the app hung, find why. If it was only busy, raise timeoutSeconds to ${lenientTiming.timeoutSeconds} and failureThreshold to ${lenientTiming.failureThreshold}: a restart moves its load to the other pods.`,
      patches: profile.hangAfter ? undefined : [containerPatch(workload, name, { [setting]: lenientTiming })],
    };
  }
  const { httpGet, tcpSocket, grpc, exec } = probe;
  const port = portNumberIn(podSpec, (httpGet ?? tcpSocket ?? grpc)?.port ?? 0);
  const isDeclared = allContainers(podSpec).some(({ ports }) =>
    ports?.some(({ containerPort }) => containerPort === port),
  );
  const lifeMs =
    atMs -
    (inForce(
      pod.states.filter(({ state }) => state === "starting"),
      atMs - 1,
    )?.atMs ?? 0);
  const wasUsingCpu = during(usage, { fromMs: atMs - 5000, toMs: atMs }).some(
    ({ cpuMillis }) => cpuMillis > STARTING_CPU_MILLIS,
  );
  // A real program that is still using CPU may only be slow to start. A stand-in's profile says whether it is.
  const mayBeStarting =
    program === "stand-in"
      ? (parseProfile(profile).startup ?? 0) > lifeMs - 1000
      : wasUsingCpu && (isDeclared || exec !== undefined) && !/statuscode: 4/.test(failure);
  if (mayBeStarting) {
    const startupProbe = { httpGet, tcpSocket, grpc, exec, periodSeconds: 2, failureThreshold: 150 };
    return {
      of,
      because: because("before it has started"),
      evidence,
      setting: "startupProbe",
      change: `Give ${containerWords(workload, name)} a startupProbe on the same endpoint, with periodSeconds: 2 and failureThreshold: 150.`,
      patches: [containerPatch(workload, name, { startupProbe })],
    };
  }
  return {
    of,
    because: because("though it is running"),
    evidence: [...evidence, `${setting} asks for ${probeTargetText(probe, port)}`],
    setting,
    change: [
      `Point ${setting} at a port and path that the app serves whenever it is alive.`,
      ...(program !== "stand-in" && failure.includes("refused")
        ? [
            "The app must listen on all addresses, and not only on 127.0.0.1. If it waits long before it listens, give it a startupProbe that allows for that.",
          ]
        : []),
    ].join(" "),
  };
}

function evictionAdvice({ target: of }: Workload, message: string): Advice {
  const cause = { of, because: "Its node evicts its pods", evidence: [message.trim()] };
  if (/emptydir/i.test(message)) {
    return { ...cause, setting: "emptyDir.sizeLimit", change: "Raise it, or write less to that volume." };
  }
  if (/ephemeral/i.test(message)) {
    const change = "Raise it, or write less outside its volumes.";
    return { ...cause, setting: "resources.limits.ephemeral-storage", change };
  }
  const change = "Set it to what the app really uses: pods above their requests are evicted first.";
  return { ...cause, setting: "resources.requests.memory", change };
}

function exitAdvice(workload: Workload, exits: readonly [ContainerExit, ...ContainerExit[]]): Advice {
  const { target: of } = workload;
  const [{ container, reason, exitCode }] = exits;
  const containerText = containerWords(workload, container.name).replace(/^./, (first) =>
    first.toUpperCase(),
  );
  const times = plural(exits.length, "time");
  if (reason === "OOMKilled") {
    const limit = container.limits.memoryBytes;
    return {
      of,
      because: "It is killed for using too much memory",
      evidence: [
        `container ${container.name} was OOM-killed ${times}${limit ? `, at its limit of ${Math.round(limit / 2 ** 20)}Mi` : ""}`,
      ],
      setting: "resources.limits.memory",
      change:
        "Raise it above the app's peak, or have the app bound the requests that it takes at once. If its use only grows, fix the leak.",
    };
  }
  const evidence = [`it did so ${times}`];
  if (reason === "StartError")
    return {
      of,
      because: `${containerText} cannot be started`,
      evidence,
      setting: "command",
      change: "Correct it, or the program that its image is mapped to.",
    };
  return exitCode === 0
    ? {
        of,
        because: `${containerText} exits with 0, and is restarted`,
        evidence,
        setting: "command",
        change: "Keep its main process in the foreground, or run it as a Job.",
      }
    : {
        of,
        because: `${containerText} exits with code ${exitCode}`,
        evidence,
        change: "Fix the error that its log shows.",
      };
}

/**
 * The advice for a workload's restarts and evictions. Kills by a probe come first, since they cause many other
 * failures.
 */
export function restartAdvice(workload: Workload, timeline: Timeline, window: Window): Advice[] {
  const pods = podsOfWorkload(timeline, workload);
  const kills = probeKillsOf(timeline, pods, window);
  const eventsOf = (reason: string): EventEntry[] =>
    timeline.events.filter(
      (event) =>
        event.reason === reason &&
        event.atMs < window.toMs + 1000 &&
        pods.some(({ id }) => id === event.about),
    );
  const evictions = eventsOf("Evicted");
  const hookFailures = eventsOf("FailedPostStartHook");
  const unexplained = unexpectedExitsOf(timeline, pods, window).filter(
    ({ pod, atMs }) => !kills.some((kill) => kill.pod === pod && kill.atMs === atMs),
  );
  const firstFor = (events: readonly EventEntry[]): EventEntry[] =>
    events.filter(({ about }) => unexplained.some(({ pod }) => pod.id === about)).slice(0, 1);
  const sandboxFailures = eventsOf("Failed").filter(({ message }) => startErrorCause(message) === "sandbox");
  const exits = unexplained.filter(
    ({ pod }) => ![...evictions, ...hookFailures, ...sandboxFailures].some(({ about }) => about === pod.id),
  );
  return [
    ...[...groupBy(kills, ({ container, probe }) => `${container} ${probe}`).values()].map((group) =>
      probeKillAdvice(workload, timeline, group),
    ),
    ...firstFor(evictions).map(({ message }) => evictionAdvice(workload, message)),
    ...firstFor(hookFailures).map(({ message }) => ({
      of: workload.target,
      because: "Its postStart hook fails, and the container is killed for it",
      evidence: [message],
      setting: "lifecycle.postStart",
      change: "Fix the hook, or remove it.",
    })),
    ...firstFor(sandboxFailures).map(({ message }) => ({
      of: workload.target,
      because: "kubedrill could not set up its sandbox, so nothing ran",
      evidence: [message],
      change: "Run `kubedrill doctor`.",
    })),
    ...[
      ...groupBy(exits, ({ container, reason }) => `${container.name} ${reason === "OOMKilled"}`).values(),
    ].map((group) => exitAdvice(workload, group)),
  ];
}
