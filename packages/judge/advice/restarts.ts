// Advice for containers that ended though nothing was done to them.
import { groupBy } from "#base/collections";
import { plural } from "#base/words";
import { allContainers } from "#kube/pods";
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
import { brokenDependencyOf } from "../dependencies.ts";
import { probeKillsOf, type ProbeKill } from "../probe-kills.ts";
import { portNumberIn } from "./serving-container.ts";
import { containerPatch, containerWords, podsOfWorkload, type Workload } from "./workloads.ts";

/** How long after an injected crash its exit may be reported. */
const REPORTING_MS = 30_000;

const STARTING_CPU_MILLIS = 20;

export type ContainerExit = RecordedContainer["exits"][number] & {
  readonly pod: RecordedPod;
  readonly container: RecordedContainer;
};

/** The exits that no deletion, injected crash or lost node accounts for, and that are no container's proper end. */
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
              atMs - step.atMs < REPORTING_MS,
          );
          const wasLost = kills.some(
            ({ node, fromMs, toMs }) => node === pod.node && fromMs < run.toMs && toMs > run.fromMs,
          );
          const wasDeleted = pod.states.some((entry) => entry.state === "terminating" && entry.atMs <= atMs);
          return !wasCrashed && !wasLost && !wasDeleted && (exitCode !== 0 || !container.runsOnce);
        })
        .map((exit) => ({ ...exit, pod, container })),
    ),
  );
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
      because: because("when a Service that it calls is away"),
      evidence: [...evidence, `${broken.chain.map(withoutNamespace).join(" → ")} could not answer`],
      setting,
      change: `Keep dependencies out of the path that ${setting} asks for: a restart does not mend them.`,
    };
  }
  if (/deadline exceeded|timeout|timed out/i.test(failure)) {
    const patience = {
      timeoutSeconds: Math.max(10, probe.timeoutSeconds ?? 0),
      failureThreshold: Math.max(6, probe.failureThreshold ?? 0),
    };
    return {
      of,
      because: because("when it is slow to answer"),
      evidence,
      setting,
      change: `If the app hung, find why. If it was only busy, raise timeoutSeconds to ${patience.timeoutSeconds} and failureThreshold to ${patience.failureThreshold}: a restart moves its load to the other pods.`,
      patches: profile.hangAfter ? undefined : [containerPatch(workload, name, { [setting]: patience })],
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
  const wasAtWork = during(usage, { fromMs: atMs - 5000, toMs: atMs }).some(
    ({ cpuMillis }) => cpuMillis > STARTING_CPU_MILLIS,
  );
  // A real program that still computes may only be slow. Of a stand-in, that is known.
  const mayBeStarting =
    program === "stand-in"
      ? (parseProfile(profile).startup ?? 0) > lifeMs - 1000
      : wasAtWork && (isDeclared || exec !== undefined) && !/statuscode: 4/.test(failure);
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
  const asked = httpGet
    ? `GET ${httpGet.path ?? "/"} on port ${httpGet.port}`
    : port
      ? `port ${port}`
      : exec?.command?.join(" ");
  return {
    of,
    because: because("though it runs"),
    evidence: [...evidence, `${setting} asks for ${asked}`],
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
  const [setting, change] = /emptydir/i.test(message)
    ? ["emptyDir.sizeLimit", "Raise it, or write less to that volume."]
    : /ephemeral/i.test(message)
      ? ["resources.limits.ephemeral-storage", "Raise it, or write less outside its volumes."]
      : [
          "resources.requests.memory",
          "Set it to what the app really uses: pods above their requests go first.",
        ];
  return { of, because: "Its node evicts its pods", evidence: [message.trim()], setting, change };
}

function exitAdvice(workload: Workload, endings: readonly [ContainerExit, ...ContainerExit[]]): Advice {
  const { target: of } = workload;
  const [{ container, reason, exitCode }] = endings;
  const whose = containerWords(workload, container.name).replace(/^./, (first) => first.toUpperCase());
  const times = plural(endings.length, "time");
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
        "Raise it above the app's peak, or have the app bound the requests that it takes at once. If its use only grows, mend the leak.",
    };
  }
  const evidence = [`it did so ${times}`];
  if (reason === "StartError")
    return {
      of,
      because: `${whose} cannot be started`,
      evidence,
      setting: "command",
      change: "Correct it, or the program that its image is mapped to.",
    };
  return exitCode === 0
    ? {
        of,
        because: `${whose} exits with 0, and is restarted`,
        evidence,
        setting: "command",
        change: "Keep its main process in the foreground, or run it as a Job.",
      }
    : { of, because: `${whose} exits with code ${exitCode}`, evidence, change: "Mend what its log shows." };
}

/** Restarts by a probe come first, since they cause much of what else goes wrong. */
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
  const [evictions, hookFailures] = [eventsOf("Evicted"), eventsOf("FailedPostStartHook")];
  const unexplained = unexpectedExitsOf(timeline, pods, window).filter(
    ({ pod, atMs }) => !kills.some((kill) => kill.pod === pod && kill.atMs === atMs),
  );
  const firstFor = (events: readonly EventEntry[]): EventEntry[] =>
    events.filter(({ about }) => unexplained.some(({ pod }) => pod.id === about)).slice(0, 1);
  const sandboxFailures = eventsOf("Failed").filter(({ message }) => startErrorCause(message) === "sandbox");
  const endings = unexplained.filter(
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
      change: "Mend the hook, or remove it.",
    })),
    ...firstFor(sandboxFailures).map(({ message }) => ({
      of: workload.target,
      because: "kubedrill could not set up its sandbox, so nothing ran",
      evidence: [message],
      change: "Run `kubedrill doctor`.",
    })),
    ...[
      ...groupBy(endings, ({ container, reason }) => `${container.name} ${reason === "OOMKilled"}`).values(),
    ].map((group) => exitAdvice(workload, group)),
  ];
}
