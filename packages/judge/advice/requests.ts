// Advice for failed requests, by what the pods that they went to were doing.
import { groupBy, sum } from "#base/collections";
import { plural } from "#base/words";
import { services } from "#kube/resources";
import type { Service } from "#kube/types";
import { isWrongAnswer } from "#load/causes";
import { availableAt } from "../availability.ts";
import { brokenDependencyOf } from "../dependencies.ts";
import { likelyPodsAt } from "../likely-pods.ts";
import { secondsOf } from "../request-measures.ts";
import { routingLagMs } from "../routes.ts";
import { shutdownEnding } from "../shutdowns.ts";
import { linkAtFault, type StruckLink } from "../traffic-faults.ts";
import {
  during,
  idOf,
  indexOfPods,
  inForce,
  isDefaultProfile,
  podIdIn,
  podNamedAt,
  withoutNamespace,
  type RecordedContainer,
} from "#record/record";
import type { Advice, RecordedLoad, RecordedPod, Timeline, Window } from "#record/record";
import { envAndArgsOf } from "#kube/mentions";
import { availabilityAdvice } from "./availability.ts";
import { linkAdvice } from "./links.ts";
import { morePodsAdvice } from "./replicas.ts";
import { servingContainerOf, type ServingContainer } from "./serving-container.ts";
import { nodeShutdownAdvice, shutdownAdvice } from "./shutdown.ts";
import {
  containerPatch,
  containerWords,
  patchOf,
  podsOfWorkload,
  type Workload,
  type Workloads,
} from "./workloads.ts";

/**
 * The slack in matching failures to pod states. A deletion is recorded a moment late, and failures are grouped by
 * second.
 */
const SLACK_MS = 1000;
const THROTTLED_SHARE = 0.25;
/** The factor by which a workload that is too slow is assumed to lack capacity. It equals the spike of `check`. */
const CAPACITY_FACTOR = 3;

export interface Requests {
  readonly timeline: Timeline;
  readonly workloads: Workloads;
  /** The window of the requests that are judged. */
  readonly window: Window;
  /** The start of the disruption, if that was before the window. */
  readonly sinceMs?: number;
  readonly load: RecordedLoad;
}

interface Failure {
  readonly cause: string;
  readonly count: number;
  readonly atMs: number;
  readonly pod: RecordedPod;
}

function failuresOf({ timeline, window, load }: Requests): Failure[] {
  const pods = indexOfPods(timeline.pods);
  return secondsOf({ timeline: { ...timeline, loads: [load] }, window })
    .flatMap(({ failures }) => failures)
    .flatMap(({ cause, count, pod: name, firstAtMs: atMs }) => {
      // A time-out could have been at any pod, so a guess at it could only mislead.
      const [likely] = cause === "timeout" ? [] : likelyPodsAt(timeline, load, { cause, firstAtMs: atMs });
      const pod = podNamedAt(pods.get(podIdIn(load, name)) ?? [], atMs) ?? likely;
      return pod ? [{ cause, count, atMs, pod }] : [];
    });
}

const linkBehind = (
  { pod, atMs, cause }: Omit<Failure, "count">,
  timeline: Timeline,
): StruckLink | undefined => linkAtFault(timeline, pod, { fromMs: atMs, toMs: atMs + SLACK_MS }, cause);

/** The state of the pod that a request failed at, which decides the advice. */
type FailureKind =
  | "faulty-link"
  | "dependency-down"
  | "node-shutdown"
  | "down"
  | "terminating"
  | "slow"
  | "just-started"
  | "error-status";

function failureKindOf(
  { pod, atMs, cause }: Failure,
  { timeline, window, sinceMs = window.fromMs }: Requests,
): FailureKind {
  const broken =
    (isWrongAnswer(cause) || cause === "timeout") &&
    brokenDependencyOf(timeline, pod, { fromMs: atMs, toMs: atMs + SLACK_MS });
  const link = linkBehind({ pod, atMs, cause }, timeline);
  if (broken && broken.isKnown) return link ? "faulty-link" : "dependency-down";
  const hasEnded = /^(succeeded|failed)$/.test(inForce(pod.states, atMs + 2 * SLACK_MS)?.state ?? "");
  if (hasEnded && shutdownEnding(timeline, pod, atMs + SLACK_MS)) return "node-shutdown";
  const terminatingMs = pod.states.find(({ state }) => state === "terminating")?.atMs ?? Infinity;
  // A connection to the address of a pod that is gone is not refused: it times out.
  const goneMs = pod.states.find(({ state }) => state === "gone")?.atMs ?? Infinity;
  const aroundFailure = { fromMs: atMs - routingLagMs(timeline) - SLACK_MS, toMs: atMs + 2 * SLACK_MS };
  if ((cause === "timeout" ? goneMs : terminatingMs) <= atMs + SLACK_MS) {
    // No hook or grace period helps a container that had already ended, or that ran out of memory.
    // The exit of a terminating pod's container is reported only when the pod has ended.
    const exits = pod.containers.flatMap(({ exits }) => during(exits, { ...aroundFailure, toMs: Infinity }));
    if (
      inForce(pod.states, terminatingMs - 1)?.state === "backing-off" ||
      exits.some(({ reason }) => reason === "OOMKilled")
    )
      return "down";
    // With no other pod to route to, a Service keeps using a terminating pod until it exits, whatever its hook.
    const others = podsOfWorkload(timeline, { id: pod.workload ?? pod.id });
    return availableAt(timeline, others, atMs + SLACK_MS).length > 0 ? "terminating" : "down";
  }
  // An exit does not explain what fails once the pod counts as ready again.
  const readyMs = pod.states.findLast((each) => each.state === "ready" && each.atMs <= atMs)?.atMs ?? 0;
  const sinceReady = { ...aroundFailure, fromMs: Math.max(aroundFailure.fromMs, readyMs + 1) };
  if (pod.containers.some(({ exits, runsOnce }) => !runsOnce && during(exits, sinceReady).length > 0))
    return "down";
  if (availableAt(timeline, [pod], atMs + SLACK_MS).length === 0 && terminatingMs > atMs + SLACK_MS)
    return "down";
  const startedMs = Math.max(
    pod.states[0]?.atMs ?? 0,
    ...pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs.filter((ms) => ms <= atMs)),
  );
  if (link) return "faulty-link";
  if (cause === "timeout") return "slow";
  if (startedMs >= sinceMs) return "just-started";
  if (broken) return "dependency-down";
  return isWrongAnswer(cause) ? "error-status" : "down";
}

/** The kind of probe that asks a port in the protocol of its load. A kubelet's httpGet does not speak HTTP/2. */
function probeFor({ port, path, protocol = "http" }: ServingContainer): { handler: object; words: string } {
  if (protocol === "grpc") return { handler: { grpc: { port } }, words: "a grpc probe" };
  return protocol === "http"
    ? { handler: { httpGet: { path, port, scheme: "HTTP" } }, words: "an httpGet" }
    : { handler: { tcpSocket: { port } }, words: "a tcpSocket" };
}

function readinessAdvice(workload: Workload, server: ServingContainer, count: number): Advice {
  const { container, port, protocol = "http" } = server;
  const { name, readinessProbe } = container;
  const { handler, words } = probeFor(server);
  const ofPath = protocol === "http" ? ", of a path that answers only once the app can serve" : "";
  const others = readinessProbe && { exec: null, httpGet: null, tcpSocket: null, grpc: null };
  const probe = {
    ...others,
    ...handler,
    periodSeconds: Math.min(5, readinessProbe?.periodSeconds ?? 5),
  };
  return {
    of: workload.target,
    because: "Its new pods count as ready before they can serve",
    evidence: [`${plural(count, "request")} failed at pods that had just started`],
    setting: "readinessProbe",
    change: readinessProbe
      ? `Make the readinessProbe of ${containerWords(workload, name)} ${words} on the port that the Service uses${ofPath}.`
      : `Give ${containerWords(workload, name)} a readinessProbe: ${words} on the port that the Service uses.`,
    patches: port === undefined ? undefined : [containerPatch(workload, name, { readinessProbe: probe })],
  };
}

const notReadyAddressesAdvice = (service: Service, { target: of }: Workload): Advice => ({
  of,
  because: "Its Service sends requests to pods that are not ready",
  evidence: [`Service ${service.metadata.name} has publishNotReadyAddresses: true`],
  setting: "publishNotReadyAddresses",
  change:
    "Remove it. If its pods must find each other before they are ready, give them a second, headless Service.",
  patches: [patchOf(services, service, { spec: { publishNotReadyAddresses: null } })],
});

/** The advice for an address in a workload's settings, such as `stock:8080`, whose Service has no such port. */
export function wrongCallAdvice(
  { target: of, podSpec, object }: Workload,
  workloads: Workloads,
): Advice | undefined {
  const settings = envAndArgsOf(podSpec).join("\n");
  for (const { metadata, spec } of [...workloads.values()].flatMap((each) => each.services)) {
    const suffix = metadata.namespace === object.metadata.namespace ? "?" : "";
    const address = new RegExp(
      String.raw`(?<![\w.-])${metadata.name}(?:\.${metadata.namespace}[\w.]*)${suffix}:(\d{2,5})(?![\w.@-])`,
      "g",
    );
    const ports = (spec.ports ?? []).map(({ port }) => port);
    const wrong = [...settings.matchAll(address)].find(([, port]) => !ports.includes(Number(port)));
    if (!wrong || spec.clusterIP === "None") continue;
    return {
      of,
      because: "It calls a port that the Service does not have",
      evidence: [`its settings name ${wrong[0]}, and Service ${metadata.name} has ${ports.join(", ")}`],
      setting: "env",
      change: "Use the Service's port, and not its targetPort.",
    };
  }
  return undefined;
}

/** The advice for pods that were too slow for their load. */
export function capacityAdvice(workload: Workload, timeline: Timeline, window: Window): Advice {
  const pods = podsOfWorkload(timeline, workload);
  const isUnknown = ({ program, profile }: RecordedContainer): boolean =>
    program !== "built-in" && isDefaultProfile(profile);
  if (timeline.modelled && pods.every(({ containers }) => containers.every(isUnknown))) {
    return {
      of: workload.target,
      because: "Its pods were too slow in a model that knows nothing of their capacity",
      change: "Measure its program with `kubedrill profile`, and run again before you change its size.",
    };
  }
  const [worst] = pods
    .flatMap(({ containers }) => containers)
    .map(({ name, limits, usage }) => {
      const samples = during(usage, window);
      return {
        name,
        limit: limits.cpuMillis,
        share:
          sum(samples, (each) => each.throttledShare * each.overMs) /
          (sum(samples, (each) => each.overMs) || 1),
      };
    })
    .sort((a, b) => b.share - a.share);
  if (worst?.limit && worst.share >= THROTTLED_SHARE) {
    const cpu = `${Math.max(1000, CAPACITY_FACTOR * worst.limit)}m`;
    return {
      of: workload.target,
      because: "Its CPU limit throttles it",
      evidence: [
        `the limit of ${worst.limit}m throttled container ${worst.name} in ${Math.round(worst.share * 100)}% of its periods`,
      ],
      setting: "resources.limits.cpu",
      change: `Raise it to ${cpu}, or remove it.`,
      patches: [containerPatch(workload, worst.name, { resources: { limits: { cpu } } })],
    };
  }
  const count = Math.max(1, availableAt(timeline, pods, window.fromMs).length);
  const lag = workload.autoscaler ? ["an HPA adds pods only after the load has risen"] : [];
  return morePodsAdvice(workload, CAPACITY_FACTOR * count, "Its pods cannot keep up with the load", [
    `it had ${plural(count, "pod")}`,
    ...lag,
  ]);
}

/**
 * The advice for failures that a called Service caused. The fix is in that Service's workload, so its advice is given.
 */
function dependencyAdvice(workload: Workload, { pod, atMs }: Failure, requests: Requests): Advice[] {
  const { timeline, workloads, window, sinceMs = window.fromMs } = requests;
  const { chain = [], pods = [] } =
    brokenDependencyOf(timeline, pod, { fromMs: atMs, toMs: atMs + SLACK_MS }) ?? {};
  const chainText = `${workload.target} failed requests while ${chain.map(withoutNamespace).join(" → ")} could not answer`;
  const failingWorkload = workloads.get(pods[0]?.workload ?? "");
  const advice = failingWorkload
    ? availabilityAdvice(failingWorkload, timeline, { fromMs: sinceMs, toMs: window.toMs })
    : [];
  if (advice.length > 0)
    return advice.map((each) => ({ ...each, evidence: [chainText, ...(each.evidence ?? [])] }));
  const change = "Keep that Service available, or have the app retry and do without it.";
  return [
    {
      of: workload.target,
      because: "A Service that it calls could not answer",
      evidence: [chainText],
      change,
    },
  ];
}

export function requestAdvice(requests: Requests): Advice[] {
  const { timeline, workloads, window, load, sinceMs = window.fromMs } = requests;
  const whole = { fromMs: sinceMs, toMs: window.toMs };
  const groups = groupBy(
    failuresOf(requests),
    (failure) => `${failureKindOf(failure, requests)} ${failure.pod.workload}`,
  );
  const advice = [...groups.values()].flatMap((failures): Advice[] => {
    const [first] = failures;
    const workload = workloads.get(first.pod.workload ?? first.pod.id);
    const server = workload && servingContainerOf(workload, load);
    if (!workload || !server) return [];
    const service = workload.services.find(({ metadata }) => idOf("Service", metadata) === load.service);
    if (
      service?.spec.publishNotReadyAddresses &&
      failures.some(({ pod, atMs }) => inForce(pod.states, atMs)?.state !== "ready")
    )
      return [notReadyAddressesAdvice(service, workload)];
    const count = sum(failures, (failure) => failure.count);
    switch (failureKindOf(first, requests)) {
      case "faulty-link": {
        const link = linkBehind(first, timeline);
        return link ? linkAdvice(workload, link) : [];
      }
      case "dependency-down":
        return dependencyAdvice(workload, first, requests);
      case "node-shutdown":
        return [nodeShutdownAdvice(workload, count)];
      case "terminating":
        return [shutdownAdvice({ workload, timeline, window: whole, load, server, count })];
      case "just-started":
        return [readinessAdvice(workload, server, count)];
      case "slow":
        return [capacityAdvice(workload, timeline, window)];
      case "error-status": {
        const call = wrongCallAdvice(workload, workloads);
        if (call) return [call];
        const evidence = [
          `${plural(count, "request")} got an error status from pods that no step had disrupted`,
        ];
        return [
          {
            of: workload.target,
            because: "The app answers with errors",
            evidence,
            change: "Look for the cause in its log.",
          },
        ];
      }
      case "down":
        return [];
    }
  });
  // With publishNotReadyAddresses, pods fail requests in every state, and that setting is the one cause.
  const published = advice.find(({ setting }) => setting === "publishNotReadyAddresses");
  return published ? [published] : advice;
}
