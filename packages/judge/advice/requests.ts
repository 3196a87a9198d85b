// Advice for failed requests, by what the pods that they went to were doing.
import { groupBy, sum } from "#base/collections";
import { plural } from "#base/words";
import { services } from "#kube/resources";
import type { Service } from "#kube/types";
import { availableAt } from "../availability.ts";
import { brokenDependencyOf } from "../dependencies.ts";
import { secondsOf } from "../request-measures.ts";
import { routingLagMs } from "../routes.ts";
import { during, idOf, indexOfPods, inForce, podIdIn, podNamedAt, withoutNamespace } from "#record/record";
import type { Advice, RecordedLoad, RecordedPod, Timeline, Window } from "#record/record";
import { envAndArgsOf } from "#record/recorder/mentions";
import { availabilityAdvice } from "./availability.ts";
import { morePodsAdvice } from "./replicas.ts";
import { servingContainerOf, type ServingContainer } from "./serving-container.ts";
import { shutdownAdvice } from "./shutdown.ts";
import {
  containerPatch,
  containerWords,
  patchOf,
  podsOfWorkload,
  type Workload,
  type Workloads,
} from "./workloads.ts";

/** A pod's deletion is seen a moment after it acts, and failures are grouped by the second. */
const SLACK_MS = 1000;
const THROTTLED_SHARE = 0.25;
/** What a pod that is too slow is taken to be short by. The spike of `check` is as large. */
const CAPACITY_FACTOR = 3;

export interface Requests {
  readonly timeline: Timeline;
  readonly workloads: Workloads;
  /** Of the requests that are judged. */
  readonly window: Window;
  /** When the disruption began, if that was before. */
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
      const pod = podNamedAt(pods.get(podIdIn(load, name)) ?? [], atMs);
      return pod ? [{ cause, count, atMs, pod }] : [];
    });
}

function failureKindOf(
  { pod, atMs, cause }: Failure,
  { timeline, window, sinceMs = window.fromMs }: Requests,
): string {
  const broken =
    /^(status|timeout)$/.test(cause) &&
    brokenDependencyOf(timeline, pod, { fromMs: atMs, toMs: atMs + SLACK_MS });
  if (broken && broken.isKnown) return "dependent";
  const leftMs = pod.states.find(({ state }) => state === "terminating")?.atMs ?? Infinity;
  // Nothing refuses a connection to the address of a pod that is gone, so that one times out.
  const goneMs = pod.states.find(({ state }) => state === "gone")?.atMs ?? Infinity;
  const ending = { fromMs: atMs - routingLagMs(timeline) - SLACK_MS, toMs: atMs + 2 * SLACK_MS };
  if ((cause === "timeout" ? goneMs : leftMs) <= atMs + SLACK_MS) {
    // No hook or grace period helps a container that had already ended, or that ran out of memory.
    const exits = pod.containers.flatMap((container) => during(container.exits, ending));
    if (
      inForce(pod.states, leftMs - 1)?.state === "backing-off" ||
      exits.some(({ reason }) => reason === "OOMKilled")
    )
      return "down";
    // With no other pod to go to, a Service keeps a terminating one for as long as it lasts, whatever its hook.
    const others = podsOfWorkload(timeline, { id: pod.workload ?? pod.id });
    return availableAt(timeline, others, atMs + SLACK_MS).length > 0 ? "leaving" : "down";
  }
  if (pod.containers.some(({ exits, runsOnce }) => !runsOnce && during(exits, ending).length > 0))
    return "down";
  if (availableAt(timeline, [pod], atMs + SLACK_MS).length === 0 && leftMs > atMs + SLACK_MS) return "down";
  const startedMs = Math.max(
    pod.states[0]?.atMs ?? 0,
    ...pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs.filter((ms) => ms <= atMs)),
  );
  if (cause === "timeout") return "slow";
  if (startedMs >= sinceMs) return "new";
  return broken ? "dependent" : cause === "status" ? "erring" : "down";
}

function readinessAdvice(
  workload: Workload,
  { container, port, path }: ServingContainer,
  count: number,
): Advice {
  const { name, readinessProbe } = container;
  const others = readinessProbe && { exec: null, tcpSocket: null, grpc: null };
  const probe = {
    ...others,
    httpGet: { path, port, scheme: "HTTP" },
    periodSeconds: Math.min(5, readinessProbe?.periodSeconds ?? 5),
  };
  return {
    of: workload.target,
    because: "Its new pods count as ready before they can serve",
    evidence: [`${plural(count, "request")} failed at pods that had just started`],
    setting: "readinessProbe",
    change: readinessProbe
      ? `Make the readinessProbe of ${containerWords(workload, name)} an httpGet on the port that the Service uses, of a path that answers only once the app can serve.`
      : `Give ${containerWords(workload, name)} a readinessProbe: an httpGet on the port that the Service uses.`,
    patches: port === undefined ? undefined : [containerPatch(workload, name, { readinessProbe: probe })],
  };
}

const publishedAdvice = (service: Service, { target: of }: Workload): Advice => ({
  of,
  because: "Its Service sends requests to pods that are not ready",
  evidence: [`Service ${service.metadata.name} has publishNotReadyAddresses: true`],
  setting: "publishNotReadyAddresses",
  change:
    "Remove it. If its pods must find each other before they are ready, give them a second, headless Service.",
  patches: [patchOf(services, service, { spec: { publishNotReadyAddresses: null } })],
});

/** For an address in its settings, such as `stock:8080`, whose Service has no such port. */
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

/** For pods that were too slow for their load. */
export function capacityAdvice(workload: Workload, timeline: Timeline, window: Window): Advice {
  const pods = podsOfWorkload(timeline, workload);
  const [worst] = pods
    .flatMap(({ containers }) => containers)
    .map(({ name, limits, usage }) => {
      const samples = during(usage, window);
      return {
        name,
        limit: limits.cpuMillis,
        share: sum(samples, (each) => each.throttledShare) / (samples.length || 1),
      };
    })
    .sort((a, b) => b.share - a.share);
  if (worst?.limit && worst.share >= THROTTLED_SHARE) {
    const cpu = `${Math.max(1000, CAPACITY_FACTOR * worst.limit)}m`;
    return {
      of: workload.target,
      because: "Its CPU limit holds it back",
      evidence: [
        `the limit of ${worst.limit}m stopped container ${worst.name} in ${Math.round(worst.share * 100)}% of its periods`,
      ],
      setting: "resources.limits.cpu",
      change: `Raise it to ${cpu}, or remove it.`,
      patches: [containerPatch(workload, worst.name, { resources: { limits: { cpu } } })],
    };
  }
  const count = Math.max(1, availableAt(timeline, pods, window.fromMs).length);
  const lag = workload.autoscaler ? ["an HPA adds pods only after the load has come"] : [];
  return morePodsAdvice(workload, CAPACITY_FACTOR * count, "Its pods cannot keep up with the load", [
    `it had ${plural(count, "pod")}`,
    ...lag,
  ]);
}

/** The cure is in the workload at the far end, so that one's advice is given. */
function dependencyAdvice(workload: Workload, { pod, atMs }: Failure, requests: Requests): Advice[] {
  const { timeline, workloads, window, sinceMs = window.fromMs } = requests;
  const { chain = [], pods = [] } =
    brokenDependencyOf(timeline, pod, { fromMs: atMs, toMs: atMs + SLACK_MS }) ?? {};
  const hop = `${workload.target} failed requests while ${chain.map(withoutNamespace).join(" → ")} could not answer`;
  const culprit = workloads.get(pods[0]?.workload ?? "");
  const advice = culprit ? availabilityAdvice(culprit, timeline, { fromMs: sinceMs, toMs: window.toMs }) : [];
  if (advice.length > 0)
    return advice.map((each) => ({ ...each, evidence: [hop, ...(each.evidence ?? [])] }));
  const change = "Keep that Service available, or have the app retry and do without it.";
  return [
    { of: workload.target, because: "A Service that it calls could not answer", evidence: [hop], change },
  ];
}

export function requestAdvice(requests: Requests): Advice[] {
  const { timeline, workloads, window, load, sinceMs = window.fromMs } = requests;
  const whole = { fromMs: sinceMs, toMs: window.toMs };
  const groups = groupBy(
    failuresOf(requests),
    (failure) => `${failureKindOf(failure, requests)} ${failure.pod.workload}`,
  );
  const advice = [...groups].flatMap(([key, failures]): Advice[] => {
    const [[stage], [first]] = [key.split(" "), failures];
    const workload = workloads.get(first.pod.workload ?? first.pod.id);
    const server = workload && servingContainerOf(workload, load);
    if (!workload || !server) return [];
    const service = workload.services.find(({ metadata }) => idOf("Service", metadata) === load.service);
    if (
      service?.spec.publishNotReadyAddresses &&
      failures.some(({ pod, atMs }) => inForce(pod.states, atMs)?.state !== "ready")
    )
      return [publishedAdvice(service, workload)];
    const count = sum(failures, (failure) => failure.count);
    switch (stage) {
      case "dependent":
        return dependencyAdvice(workload, first, requests);
      case "leaving":
        return [shutdownAdvice({ workload, timeline, window: whole, load, server, count })];
      case "new":
        return [readinessAdvice(workload, server, count)];
      case "slow":
        return [capacityAdvice(workload, timeline, window)];
      case "erring": {
        const call = wrongCallAdvice(workload, workloads);
        if (call) return [call];
        const evidence = [
          `${plural(count, "request")} got an error status from pods that nothing was done to`,
        ];
        return [
          {
            of: workload.target,
            because: "The app answers with errors",
            evidence,
            change: "Find why in its log.",
          },
        ];
      }
      default:
        return [];
    }
  });
  // A pod that gets requests at any time fails them in every way, and for this one reason.
  const published = advice.find(({ setting }) => setting === "publishNotReadyAddresses");
  return published ? [published] : advice;
}
