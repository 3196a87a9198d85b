import { isFailedDownload } from "#images/resolve";
import { epochMsOf } from "#base/time";
import { plural } from "#base/words";
import { allContainers, containerStatusesOf, isPodFinished, isSidecar } from "#kube/pods";
import type { ContainerStateTerminated, Pod } from "#kube/types";
import { OWN_CAP, startErrorCause } from "#protocol/messages/start-errors";
import { faultFindings } from "./container-faults.ts";
import {
  asWarning,
  stuck,
  withPathPrefix,
  waiting,
  type Cause,
  type Finding,
  type OptionalLine,
} from "./finding.ts";
import { kubectl } from "./phrases.ts";
import {
  eventOf,
  isStandIn,
  probeFinding,
  recentProbeFindings,
  standInLine,
  throttlingFindings,
  unreadyFinding,
  unsentLivenessFindings,
  wasReady,
} from "./probes.ts";
import type { ContainerContext } from "./probes.ts";
import { lastSeenMs, type SnapshotView } from "./snapshot-view.ts";

/** For how long an exit counts against a container: the time after which pkg/kubelet/kubelet.go resets its back-off. */
const RECENT_MS = 600_000;
const IMAGE_REASONS = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
const START_CHANGES: Readonly<Record<string, string>> = {
  CreateContainerConfigError:
    "Create the ConfigMap, Secret or key that the message names, or correct the setting. The pod then starts by itself.",
  CreateContainerError: "Correct what the message names.",
  PostStartHookError: "Correct lifecycle.postStart.",
};
const NON_ROOT_CHANGE =
  "Set securityContext.runAsUser to a number other than 0, or give the image a numeric USER.";
/** The exit codes of a process that stopped on SIGTERM, or was killed by SIGTERM or SIGKILL. */
const STOPPED_CODES = [0, 137, 143];

/** The probe that had the container killed, if one did. */
function killingProbe(
  context: ContainerContext,
  exit: ContainerStateTerminated,
): "startup" | "liveness" | undefined {
  const killing = eventOf(context, "Killing", /failed (liveness|startup) probe/);
  if (!killing) return undefined;
  const isThisRun = exit.startedAt !== undefined && lastSeenMs(killing) >= epochMsOf(exit.startedAt);
  // A pod's events are rate-limited (staging/src/k8s.io/client-go/tools/record/events_cache.go), so in a long series
  // of kills the later ones have no event.
  const isSeries = (killing.count ?? 1) > 1 && STOPPED_CODES.includes(exit.exitCode);
  if (!isThisRun && !isSeries) return undefined;
  return killing.message?.includes("startup") ? "startup" : "liveness";
}

function imageChangeFor(reason: string, message: string): string {
  if (reason === "InvalidImageName") return "Correct the image's name.";
  if (/access denied|failed to authorize|: 40[13] /.test(message))
    return "Correct the image's name, give the pod imagePullSecrets for its registry, or run `docker login`.";
  if (isFailedDownload(message)) return "Correct what the message names. The pull is tried again by itself.";
  return "Correct the image's name or tag, add it with `kubedrill image pull` or `kubedrill image load`, or map it under `images:` in the cluster file.";
}

function startErrorFinding(name: string, message: string, evidence: readonly OptionalLine[]): Finding {
  switch (startErrorCause(message)) {
    case "sandbox":
      return stuck(
        "sandbox",
        `kubedrill could not set up the sandbox of container ${name}, so nothing ran in it`,
        evidence,
        [
          "Run `kubedrill doctor`, which tries a container on this machine.",
          "If that passes, look for a volumeMount that covers /bin, /lib or /usr: a sandbox needs the tools there.",
        ],
      );
    case "command":
      return stuck("bad-config", `The command of container ${name} cannot be started`, evidence, [
        "Correct the container's command, or the program that its image is mapped to.",
      ]);
    case "configuration":
      return stuck("bad-config", `Container ${name} cannot be started as it is configured`, evidence, [
        START_CHANGES.CreateContainerError,
      ]);
  }
}

function memoryVolumeLine({ spec }: Pod): OptionalLine {
  const names =
    spec.volumes?.flatMap(({ name, emptyDir }) => (emptyDir?.medium === "Memory" ? name : [])) ?? [];
  return names.length > 0 && `the files in volume ${names.join(", ")} count as memory, and outlast a restart`;
}

function exitFinding(context: ContainerContext, exit: ContainerStateTerminated): Finding {
  const { view, pod, container, status } = context;
  const { exitCode, reason = "", message, startedAt, finishedAt } = exit;
  const ranMs = view.msSince(startedAt) - view.msSince(finishedAt);
  const evidence = [
    `it ended ${view.age(finishedAt)} ago, after ${Math.round(ranMs / 1000)}s: ${reason}, exit code ${exitCode}${message ? `: ${message.trim()}` : ""}`,
    status.restartCount > 0 && plural(status.restartCount, "restart"),
    status.state?.waiting?.reason === "CrashLoopBackOff" &&
      `CrashLoopBackOff: ${status.state.waiting.message}`,
  ];
  if (reason === "OOMKilled") {
    const limit = container.resources?.limits?.memory ?? pod.spec.resources?.limits?.memory;
    return stuck(
      "oom-kill",
      `Container ${container.name} was OOM-killed ${limit ? `at its memory limit of ${limit}` : "when its node ran out of memory"}`,
      [...evidence, memoryVolumeLine(pod), standInLine(context)],
      [
        limit
          ? "Raise resources.limits.memory above the app's peak. If its use only grows, that is a leak, and a higher limit only delays the kill."
          : "Set resources.requests.memory to what it uses, so that it is scheduled to a node with room.",
      ],
    );
  }
  if (message?.startsWith(OWN_CAP)) {
    return stuck(
      "crash",
      `Container ${container.name} passed a cap with which kubedrill protects this machine`,
      evidence,
      [
        "If the app should do that, change the node's setting in the cluster file. Kubernetes would not have killed it.",
      ],
    );
  }
  // A kubelet reports this for a container that it can no longer find.
  if (reason === "Unknown" && exitCode === 255) {
    return waiting(
      "lost-node",
      `Container ${container.name} ended because its node, or the node's container runtime, went down`,
      evidence,
      [],
    );
  }
  const probe = killingProbe(context, exit);
  if (probe) {
    const finding = probeFinding(context, probe, "and is killed for it", evidence);
    const summary = `Container ${container.name} was killed for failing its ${probe} probe`;
    return isPodFinished(pod) ? { ...finding, summary } : finding;
  }
  if (reason === "StartError") return startErrorFinding(container.name, message ?? "", evidence);
  const previous = status.state?.terminated ? "" : " --previous";
  const looping =
    !isPodFinished(pod) && (status.restartCount > 1 || status.state?.waiting?.reason === "CrashLoopBackOff");
  return stuck(
    "crash",
    `Container ${container.name} ${looping ? "is in a crash loop: it exits" : "exited"} with code ${exitCode}`,
    [...evidence, standInLine(context)],
    [
      exitCode === 0
        ? "Keep its main process in the foreground, or run it as a Job: this pod restarts any container that exits."
        : `Read ${kubectl(pod, `logs ${pod.metadata.name} -c ${container.name}${previous}`)}.`,
      isStandIn(context) && "The stand-in exits only as its profile or `kubedrill inject` tells it to.",
    ],
  );
}

/** Says in the past tense what an exit's finding says, since the container has been ready after it. */
function recoveredFinding(context: ContainerContext, exit: ContainerStateTerminated): Finding {
  const finding = exitFinding(context, exit);
  const events: Partial<Record<Cause, string>> = {
    "failing-probe": `failing its ${killingProbe(context, exit)} probe`,
    "lost-node": "its node, or the node's container runtime, went down",
    crash: `an exit with code ${exit.exitCode}`,
  };
  const summary = `Container ${context.container.name} was restarted after ${events[finding.cause] ?? "a failed start"}`;
  // The summary of an OOM kill is in the past tense already, and names the limit.
  return asWarning(finding.cause === "oom-kill" ? finding : { ...finding, summary });
}

function findingsOf(context: ContainerContext, runsOnce: boolean): Finding[] {
  const { view, pod, container, status } = context;
  const { waiting: wait, running, terminated } = status.state ?? {};
  const { reason = "", message = "" } = wait ?? {};
  if (IMAGE_REASONS.includes(reason)) {
    const summary = `The image ${container.image} of container ${container.name} cannot be pulled`;
    return [stuck("bad-image", summary, [`${reason}: ${message}`], [imageChangeFor(reason, message)])];
  }
  if (reason === "RunContainerError")
    return [startErrorFinding(container.name, message, [`${reason}: ${message}`])];
  if (Object.hasOwn(START_CHANGES, reason)) {
    const summary = `Container ${container.name} cannot be started as it is configured`;
    return [
      stuck(
        "bad-config",
        summary,
        [`${reason}: ${message}`],
        [message.includes("has runAsNonRoot") ? NON_ROOT_CHANGE : START_CHANGES[reason]],
      ),
    ];
  }
  const mayEnd = runsOnce || pod.spec.restartPolicy !== "Always";
  if (terminated?.exitCode === 0 && mayEnd) return [];
  const exit = terminated ?? status.lastState?.terminated;
  if (!running) return exit?.startedAt ? [exitFinding(context, exit)] : [];

  const recentExits = exit && view.msSince(exit.finishedAt) < RECENT_MS ? [exit] : [];
  const faults = faultFindings(context);
  if (status.ready || wasReady(context)) {
    const now = status.ready
      ? [...recentProbeFindings(context), ...unsentLivenessFindings(context), ...throttlingFindings(context)]
      : [unreadyFinding(context)];
    return [...faults, ...now, ...recentExits.map((each) => recoveredFinding(context, each))];
  }
  const past = recentExits.map((each) => exitFinding(context, each));
  if (past.length > 0 && status.restartCount > 1) return [...faults, ...past];
  const now = runsOnce
    ? waiting(
        "starting",
        `Init container ${container.name} has not finished`,
        [`it has run for ${view.age(running.startedAt)}`],
        [`If that is too long, read ${kubectl(pod, `logs ${pod.metadata.name} -c ${container.name}`)}.`],
      )
    : unreadyFinding(context);
  return [...faults, ...past.map((finding) => ({ ...finding, severity: now.severity })), now];
}

export function containerFindings(view: SnapshotView, pod: Pod): Finding[] {
  const { initContainerStatuses = [] } = pod.status;
  return allContainers(pod.spec).flatMap((container) => {
    const status = containerStatusesOf(pod).find(({ name }) => name === container.name);
    if (!status) return [];
    const runsOnce = initContainerStatuses.includes(status) && !isSidecar(container);
    return withPathPrefix(
      `container/${container.name}`,
      findingsOf({ view, pod, container, status }, runsOnce),
    );
  });
}
