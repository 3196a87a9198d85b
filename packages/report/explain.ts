// Explains a failed request by the first recorded fact that accounts for it, or says that none does.
import { formatMs, formatShare } from "#base/amounts";
import { groupBy } from "#base/collections";
import { someOf } from "#base/words";
import { largestOf } from "#charts/scales";
import { injectionsCausing } from "#faults/injections";
import { endsFault, isFaultVerb } from "#faults/verbs";
import { cutOffsOf, outagesOf, type Outage } from "#judge/availability";
import { brokenDependencyOf, podsBehind } from "#judge/dependencies";
import { shutdownEnding } from "#judge/shutdowns";
import { stallMs } from "#judge/host-delay";
import { policiesDuring } from "#judge/network-policies";
import { probeKillsOf } from "#judge/probe-kills";
import { linkAtFault } from "#judge/traffic-faults";
import { isWrongAnswer } from "#load/causes";
import {
  during,
  indexOfPods,
  inForce,
  podIdIn,
  podNamedAt,
  widened,
  withoutNamespace,
  type EventEntry,
  type FaultEntry,
  type Timeline,
  type Window,
  type RecordedLoad,
  type RecordedPod,
} from "#record/record";
import { linkCause, struckLinkLines } from "./struck-links.ts";
import { fastForwardedMs, type TimeFormatter } from "./wording.ts";

/** The failures that say by themselves what a ready pod did. */
const WHY_WHILE_READY: Readonly<Record<string, string>> = {
  status: "The pods answered with an error status",
  body: "The pods' answers failed the check on the body",
  "not-serving": "The pods' health service said that they were not serving",
  "not-grpc": "The pods did not answer in gRPC",
  handshake: "The TLS handshake with the pods failed",
  goaway: "The pods ended their connections with GOAWAY before they had answered",
  "stream-reset": "The pods reset their streams",
  closed: "The pods accepted connections, and closed them at once",
};

/** The requests of one second that failed in one way at one pod. The window starts when the first of them was due. */
export interface Failure extends Window {
  readonly cause: string;
  /** The pod's name. Empty if the requests were routed to no pod. */
  readonly pod: string;
  readonly count: number;
}

interface Explanation {
  /** The cause, in words that are the same for failures that belong in one burst. */
  readonly why: string;
  readonly evidence: readonly string[];
  /** The time at which the fault that caused it was recorded, which may be after the request was due. */
  readonly struckAtMs?: number;
}

/**
 * The slack in matching failures to changes. A request may be in flight at a change, and the API reports it a moment
 * late.
 */
const LAG_MS = 1000;
/** The longest time between a failure and a container's exit, or a failed probe, that still explains it. */
const NEAR_MS = 3000;
/** How long before its entry in the record a fault may have struck, apart from the time that its step took. */
const RECORDING_LAG_MS = 250;
const UNEXPLAINED = "No recorded pod state, fault or event explains them";
const HEAVY_THROTTLING = 0.5;
/** The components without which routes do not follow pods. */
const ROUTING_COMPONENTS = /^(proxy|ingress|controllers|api-server|etcd-store|nats)\b/;
const STALLING_FAULTS = injectionsCausing("timeouts");

export const stateText = ({ state, reason }: RecordedPod["states"][number]): string =>
  reason ? `${state} (${reason})` : state;

/** The state of a pod that could not serve though its node was up. If it was ready, it must have been hung. */
function failingStateText(entry: RecordedPod["states"][number] | undefined): string {
  if (!entry) return "gone";
  return entry.state === "ready" ? "hung" : stateText(entry);
}

const causeText = ({ reportedAs, node, fromMs }: Outage, time: TimeFormatter): string =>
  `${node} was ${reportedAs} at ${time(fromMs)}`;

/** Describes the deepest Service in a pod's chain of calls that could not answer, and why. Empty if all could. */
export function dependencyLines(
  timeline: Timeline,
  pod: RecordedPod,
  window: Window,
  time: TimeFormatter,
): string[] {
  const broken = brokenDependencyOf(timeline, pod, window);
  if (!broken) return [];
  const { chain, pods, atMs, isKnown } = broken;
  const states = pods.slice(0, 2).map((each) => {
    const outage = outagesOf(timeline.faults).find(
      ({ node, fromMs, toMs }) => node === each.node && fromMs <= atMs && atMs < toMs,
    );
    const state = inForce(each.states, atMs);
    const owner = each.workload ? ` of ${withoutNamespace(each.workload)}` : "";
    const isCutOff = cutOffsOf(timeline, each).some(({ fromMs, toMs }) => fromMs <= atMs && atMs < toMs);
    const stateWords = isCutOff ? "cut off by a fault on its traffic" : failingStateText(state);
    const why = outage ? `was on a dead node: ${causeText(outage, time)}` : `was ${stateWords}`;
    return `${each.name}${owner} ${why}`;
  });
  const caller = withoutNamespace(pod.workload ?? pod.id);
  const path = chain.map(withoutNamespace).join(", which calls ");
  return [
    `${caller} ${isKnown ? "calls" : "may call"} ${path}, ${states.length > 0 ? `where ${states.join(", and ")}` : "which had no pod"}`,
  ];
}

export class FailureExplainer {
  private readonly outages: readonly Outage[];
  private readonly podsByName: ReadonlyMap<string, readonly RecordedPod[]>;
  private readonly eventsByObject: ReadonlyMap<string, readonly EventEntry[]>;

  constructor(
    private readonly timeline: Timeline,
    private readonly time: TimeFormatter,
  ) {
    this.outages = outagesOf(timeline.faults);
    this.podsByName = indexOfPods(timeline.pods);
    this.eventsByObject = groupBy(timeline.events, ({ about }) => about);
  }

  explain(failure: Failure, load: RecordedLoad): Explanation {
    if (failure.cause === "overloaded") {
      return { why: "kubedrill could not keep up, which says nothing of the Service", evidence: [] };
    }
    if (failure.cause === "proxy-down") {
      return { why: "kubedrill's proxy was not running", evidence: this.faultsOn(/^proxy\b/, failure) };
    }
    if (failure.cause === "ingress-down") {
      return {
        why: "The Ingress controller's port was closed",
        evidence: this.faultsOn(/^ingress\b/, failure),
      };
    }
    if (failure.cause === "no-route") {
      const question = `\`kubedrill why ${/^\w+\/[\w.-]+/.exec(load.target)?.[0]}\` says what is wrong with its rules`;
      return { why: "No rule took them, or its backend does not exist", evidence: [question] };
    }
    if (failure.cause === "no-endpoint") return this.noEndpoint(failure, load);
    const pod = podNamedAt(this.podsByName.get(podIdIn(load, failure.pod)) ?? [], failure.fromMs);
    if (!pod && this.timeline.podStartMs !== undefined)
      return {
        why: "An external cluster does not show which pod they went to",
        evidence: this.faultsOn(/^container-runtime\//, failure),
      };
    if (!pod) {
      const why = failure.pod ? "They went to a pod that was not recorded" : "They reached no pod";
      return { why, evidence: this.faultsOn(ROUTING_COMPONENTS, failure) };
    }
    const found =
      this.nodeShutDown(failure, pod) ??
      this.nodeDown(failure, pod) ??
      this.dependencyDown(failure, pod) ??
      this.terminating(failure, pod) ??
      this.containerExited(failure, pod) ??
      this.injected(failure, pod) ??
      this.linkFault(failure, pod) ??
      this.throttled(failure, pod) ??
      this.notReady(failure, pod) ??
      this.readyTooSoon(failure, pod) ??
      this.struckSoonAfter(failure, pod);
    const { why, evidence, struckAtMs } = found ?? this.withoutEarlierFault(failure, pod, load);
    const links = struckLinkLines(this.timeline, pod, widened(failure, LAG_MS), this.time);
    return {
      why,
      evidence: [...evidence, ...links, ...this.faultsOn(ROUTING_COMPONENTS, failure)],
      struckAtMs,
    };
  }

  /** The earliest time at which a fault may have struck. It is recorded only once it has been carried out. */
  private onsetOf(verb: string, recordedMs: number): number {
    const step = inForce(this.timeline.steps, recordedMs);
    const isItsStep = step?.type === verb && recordedMs <= (step.toMs ?? Infinity);
    return (isItsStep ? step.atMs : recordedMs) - RECORDING_LAG_MS;
  }

  /** Whether a fault was recorded by the end of the window, or was being carried out at its start. */
  private hadStruck({ verb, atMs }: Pick<FaultEntry, "verb" | "atMs">, { fromMs, toMs }: Window): boolean {
    return atMs < toMs || this.onsetOf(verb, atMs) <= fromMs;
  }

  /** Explains requests that were due at the end of one second by a fault early in the next. */
  private struckSoonAfter(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const longer = { ...failure, toMs: failure.fromMs + LAG_MS };
    if (longer.toMs <= failure.toMs) return undefined;
    return (
      this.nodeShutDown(longer, pod) ??
      this.nodeDown(longer, pod) ??
      this.dependencyDown(longer, pod) ??
      this.injected(longer, pod)
    );
  }

  /** A slow request can be cut short by a fault that strikes at any time until its time-out. */
  private withoutEarlierFault(
    failure: Failure,
    pod: RecordedPod,
    { timeoutMs = 0 }: RecordedLoad,
  ): Explanation {
    const own = this.whileReady(failure, pod);
    if (own.why !== UNEXPLAINED || (failure.cause !== "timeout" && failure.cause !== "reset")) return own;
    const inFlight = { ...failure, toMs: failure.toMs + timeoutMs };
    const found =
      this.nodeDown(inFlight, pod) ?? this.containerExited(inFlight, pod) ?? this.injected(inFlight, pod);
    return found ? { ...found, why: "They may have been in flight when their pod stopped serving" } : own;
  }

  private nodeDown(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const outage = this.outages.find(
      ({ node, verb, fromMs, toMs }) =>
        node === pod.node && this.hadStruck({ verb, atMs: fromMs }, failure) && failure.fromMs < toMs,
    );
    if (!outage || isWrongAnswer(failure.cause)) return undefined;
    if (failure.cause === "refused" && failure.fromMs < this.onsetOf(outage.verb, outage.fromMs))
      return undefined;
    const states = this.timeline.nodes.find(({ name }) => name === outage.node)?.states ?? [];
    const noticed = [inForce(states, outage.fromMs), ...during(states, outage)].find(
      (entry) => entry && entry.state !== "ready",
    );
    const noticedText = noticed
      ? `marked it NotReady at ${this.time(noticed.atMs)}${this.clusterTimeLater({ fromMs: outage.fromMs, toMs: noticed.atMs })}`
      : "had not marked it NotReady";
    return {
      why: "They went to pods on a node that was down",
      evidence: [`${causeText(outage, this.time)}; the cluster ${noticedText}`],
      struckAtMs: outage.fromMs,
    };
  }

  /** Words for the cluster time that a window took, if a fast-forward made that more than its times show. */
  private clusterTimeLater(window: Window): string {
    const ms = fastForwardedMs(this.timeline, window);
    return ms === undefined ? "" : `, ${formatMs(ms)} later in cluster time`;
  }

  private dependencyDown(failure: Failure, pod: RecordedPod): Explanation | undefined {
    if (!isWrongAnswer(failure.cause) && failure.cause !== "timeout") return undefined;
    const broken = brokenDependencyOf(this.timeline, pod, failure);
    // A real program that is not known to call the Service may have timed out for a reason of its own.
    if (!broken || (!broken.isKnown && failure.cause === "timeout")) return undefined;
    const service = withoutNamespace(broken.chain.at(-1) ?? "");
    return {
      why: broken.isKnown
        ? `The pods depend on ${service}, which could not answer`
        : `The pods answered with an error status while ${service} was down`,
      evidence: dependencyLines(this.timeline, pod, failure, this.time),
    };
  }

  private nodeShutDown(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const end = pod.states.find(({ state }) => state === "succeeded" || state === "failed");
    const shutdown = end && shutdownEnding(this.timeline, pod, end.atMs);
    if (!shutdown || failure.toMs < shutdown.fromMs || end.atMs > failure.toMs + NEAR_MS) return undefined;
    return {
      why: "They went to pods that their node's shutdown ended",
      evidence: [
        `${shutdown.node} began to shut down at ${this.time(shutdown.fromMs)}`,
        `${pod.name} was not deleted, and ended at ${this.time(end.atMs)}`,
      ],
      struckAtMs: shutdown.fromMs,
    };
  }

  private terminating(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const since = pod.states.find(({ state }) => state === "terminating" || state === "gone");
    if (!since || since.atMs > failure.fromMs + LAG_MS) return undefined;
    const exit = pod.containers.flatMap(({ exits }) => exits).find(({ atMs }) => atMs >= since.atMs);
    // A pod that went on serving for longer failed these requests for some other reason.
    const gone = exit ?? pod.states.find(({ state }) => state === "gone");
    if (failure.cause !== "refused" && (gone?.atMs ?? Infinity) > failure.toMs + NEAR_MS) return undefined;
    const end = exit ? ` and exited with ${exit.exitCode} at ${this.time(exit.atMs)}` : "";
    return {
      why: "They went to pods that were shutting down",
      evidence: [`${pod.name} was deleted at ${this.time(since.atMs)}${end}`],
    };
  }

  private containerExited(failure: Failure, pod: RecordedPod): Explanation | undefined {
    if (isWrongAnswer(failure.cause)) return undefined;
    // A time-out is caused by what a container did before it exited, unless the exit left nothing to answer.
    if (failure.cause === "timeout" && inForce(pod.states, failure.fromMs)?.state === "ready")
      return undefined;
    for (const { name, exits } of pod.containers) {
      const exit = during(exits, widened(failure, NEAR_MS)).at(-1);
      if (!exit) continue;
      const before = { fromMs: inForce(exits, exit.atMs - 1)?.atMs ?? 0, toMs: exit.atMs + LAG_MS };
      const killing = this.events(pod, before).findLast(
        ({ reason, message }) => reason === "Evicted" || (reason === "Killing" && message.includes("probe")),
      );
      const oom = exit.reason === "OOMKilled";
      const byLiveness = killing?.message.includes("liveness") ? " by its liveness probe" : "";
      const withoutOom = killing ? `was killed${byLiveness}` : "exited";
      const how = oom ? "was killed for using too much memory" : withoutOom;
      return {
        why: `They went to pods whose container ${how}`,
        evidence: [
          ...this.injection(pod, injectionsCausing("exit", "oom-kill"), before),
          ...(killing && !oom ? [`${pod.name} at ${this.time(killing.atMs)}: ${killing.message}`] : []),
          `${pod.name}: container ${name} ended with ${exit.exitCode} (${exit.reason}) at ${this.time(exit.atMs)}`,
        ],
      };
    }
    return undefined;
  }

  private injected({ cause, fromMs, toMs }: Failure, pod: RecordedPod): Explanation | undefined {
    if (cause !== "timeout") return undefined;
    // A restart, like `clear`, ends an injected fault.
    const restarts = pod.containers.flatMap(({ restartsAtMs }) => restartsAtMs);
    const clears = this.injections(pod, ["clear"]).map(({ atMs }) => atMs);
    const sinceMs = Math.max(0, ...[...restarts, ...clears].filter((atMs) => atMs <= fromMs));
    const evidence = this.injection(pod, STALLING_FAULTS, { fromMs: sinceMs, toMs });
    if (evidence.length === 0) return undefined;
    const injectedMs =
      during(this.injections(pod, STALLING_FAULTS), { fromMs: sinceMs, toMs })[0]?.atMs ?? fromMs;
    const left = during(pod.states, { fromMs: injectedMs, toMs: Infinity }).find(
      ({ state }) => state !== "ready",
    );
    return {
      why: "They went to pods with an injected fault",
      evidence: [
        ...evidence,
        `${pod.name} counted as ready ${left ? `until ${this.time(left.atMs)}` : "to the end"}${left ? this.clusterTimeLater({ fromMs: injectedMs, toMs: left.atMs }) : ""}`,
      ],
      struckAtMs: injectedMs,
    };
  }

  /** The struck links are evidence whatever the explanation, so `explain` adds them. */
  private linkFault(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const link = linkAtFault(this.timeline, pod, widened(failure, LAG_MS), failure.cause);
    return link && { why: linkCause(link), evidence: [] };
  }

  private throttled(failure: Failure, pod: RecordedPod): Explanation | undefined {
    if (failure.cause !== "timeout") return undefined;
    const container = pod.containers.find(({ usage }) =>
      during(usage, widened(failure, LAG_MS)).some(
        ({ throttledShare }) => throttledShare >= HEAVY_THROTTLING,
      ),
    );
    if (!container) return undefined;
    const limit = `its limit of ${container.limits.cpuMillis}m`;
    return {
      why: "They went to pods that were throttled by their CPU limit",
      evidence: [
        `${pod.name}: ${limit} throttled ${container.name} in ${formatShare(HEAVY_THROTTLING)} or more of periods`,
      ],
    };
  }

  private notReady(failure: Failure, pod: RecordedPod): Explanation | undefined {
    const state = inForce(pod.states, failure.fromMs);
    if (!state || state.state === "ready" || state.state === "terminating") return undefined;
    return {
      why: "They went to pods that were not ready, by a stale route or an open connection",
      evidence: [
        `${pod.name} was ${stateText(state)} from ${this.time(state.atMs)}`,
        ...this.probes(pod, failure),
      ],
    };
  }

  private readyTooSoon({ cause, fromMs }: Failure, pod: RecordedPod): Explanation | undefined {
    const ready = inForce(pod.states, fromMs);
    const unprobed = pod.containers.every(({ startAllowanceMs }) => startAllowanceMs === 0);
    if (cause !== "refused" || ready?.state !== "ready" || !unprobed) return undefined;
    return {
      why: "They went to pods that counted as ready while nothing listened on the port",
      evidence: [`${pod.name} has no probe, and counted as ready from ${this.time(ready.atMs)}`],
    };
  }

  private whileReady(failure: Failure, pod: RecordedPod): Explanation {
    const probes = this.probes(pod, failure);
    const needs = pod.containers.flatMap(({ profile }) =>
      profile?.requestNeeds ? [`${pod.name} needs ${profile.requestNeeds} for each request`] : [],
    );
    const starved = pod.containers
      .flatMap(({ usage }) => during(usage, widened(failure, LAG_MS)))
      .some(({ starvedMillis, cpuMillis }) => starvedMillis > Math.max(100, cpuMillis));
    const evidence = [
      ...(probes.length > 0 ? probes : [`${pod.name} was ${inForce(pod.states, failure.fromMs)?.state}`]),
      ...needs,
      ...(starved ? [`${pod.name} was short of CPU, as the host was busy`] : []),
    ];
    const namespace = `${pod.id.split("/")[0]}/`;
    const policies = policiesDuring(this.timeline, failure).filter((id) => id.startsWith(namespace));
    const mayBeBlocked =
      policies.length > 0 &&
      !this.timeline.proxiedServices &&
      (isWrongAnswer(failure.cause) || failure.cause === "timeout");
    if (mayBeBlocked) evidence.unshift(`in force: ${someOf(policies.map(withoutNamespace), 4)}`);
    const why = WHY_WHILE_READY[failure.cause];
    if (why) return { why, evidence };
    if (starved && failure.cause === "timeout") {
      return { why: "They went to pods that the host was too busy to run", evidence };
    }
    if (stallMs(this.timeline, widened(failure, NEAR_MS)) >= LAG_MS / 2)
      return { why: "The host stalled", evidence };
    if (probes.length > 0) return { why: "They went to pods that were failing their probes too", evidence };
    if (mayBeBlocked)
      return {
        why: "Their pods were ready, and a NetworkPolicy may have blocked them or their calls",
        evidence,
      };
    return { why: UNEXPLAINED, evidence };
  }

  private noEndpoint(failure: Failure, load: RecordedLoad): Explanation {
    // In a record that names no Service, its pods are known by the requests that they got.
    const backends = load.service
      ? podsBehind(this.timeline, load.service)
      : load.pods.flatMap(({ pod }) => this.podsByName.get(pod) ?? []);
    const unready = backends.filter(({ states }) =>
      /^(starting|unready|backing-off)$/.test(inForce(states, failure.fromMs)?.state ?? ""),
    );
    const sinceReady = ({ states }: RecordedPod): Window => ({
      fromMs: states.findLast(({ state, atMs }) => state === "ready" && atMs <= failure.fromMs)?.atMs ?? 0,
      toMs: failure.toMs,
    });
    const byLiveness = unready.some((pod) =>
      probeKillsOf(this.timeline, [pod], sinceReady(pod)).some(({ probe }) => probe === "liveness"),
    );
    const needs = unready
      .slice(0, 1)
      .flatMap((pod) => dependencyLines(this.timeline, pod, failure, this.time));
    const owners = [...new Set(backends.map(({ workload, id }) => workload ?? id))];
    const podCounts = owners.map((owner) => {
      const states = this.timeline.pods
        .filter(({ workload, id }) => (workload ?? id) === owner)
        .flatMap((pod) => inForce(pod.states, failure.fromMs) ?? [])
        .filter(({ state }) => state !== "gone");
      const counts = [...groupBy(states, stateText)].map(([state, { length }]) => `${length} ${state}`);
      const sinceMs = largestOf(states.map(({ atMs }) => atMs));
      const since = sinceMs > 0 ? ` from ${this.time(sinceMs)}` : "";
      const isJustReady = ({ state, atMs }: RecordedPod["states"][number]): boolean =>
        state === "ready" && failure.fromMs - atMs < NEAR_MS;
      const ready = states.filter(({ state }) => state === "ready");
      const lag = ready.length > 0 && ready.every(isJustReady) ? "; routes take a moment to follow" : "";
      return `pods of ${withoutNamespace(owner)}${since}: ${counts.sort().join(", ") || "none"}${lag}`;
    });
    const never =
      "no request of this load reached a pod: check that its workload has a ready one, and that the Service's selector matches it";
    return {
      why: `The Service had no endpoint${byLiveness ? ", as a liveness probe had restarted its pods" : ""}`,
      evidence: [
        ...unready
          .slice(0, 1)
          .flatMap((pod) => struckLinkLines(this.timeline, pod, sinceReady(pod), this.time)),
        ...needs,
        ...(podCounts.length > 0 ? podCounts : [never]),
        ...backends.flatMap((pod) => this.probes(pod, failure)),
        ...this.faultsOn(ROUTING_COMPONENTS, failure),
      ],
    };
  }

  private events({ id }: RecordedPod, window: Window): EventEntry[] {
    return during(this.eventsByObject.get(id) ?? [], window);
  }

  private probes(pod: RecordedPod, failure: Failure): string[] {
    const event = this.events(pod, widened(failure, NEAR_MS)).find(({ reason }) => reason === "Unhealthy");
    return event ? [`${pod.name}: ${event.message}`] : [];
  }

  private injections({ name }: RecordedPod, faults: readonly string[]): Timeline["steps"] {
    return this.timeline.steps.filter(
      ({ injected }) => injected?.pods.includes(name) && faults.includes(injected.fault),
    );
  }

  private injection(pod: RecordedPod, faults: readonly string[], window: Window): string[] {
    return during(this.injections(pod, faults), window).map(
      ({ atMs, injected }) => `${pod.name} had \`${injected?.fault}\` injected at ${this.time(atMs)}`,
    );
  }

  /** Describes the faults that were in effect during the window, on the components whose names match. */
  private faultsOn(pattern: RegExp, { fromMs, toMs }: Window): string[] {
    const { faults } = this.timeline;
    const undone = ({ atMs, verb }: FaultEntry, component: string): boolean =>
      during(faults, { fromMs: atMs, toMs: fromMs - LAG_MS }).some(
        (later) => endsFault(later.verb, verb) && later.components.includes(component),
      );
    return faults
      .filter((fault) => isFaultVerb(fault.verb) && this.hadStruck(fault, { fromMs, toMs }))
      .filter((fault) => fault.components.some((name) => pattern.test(name) && !undone(fault, name)))
      .map(({ atMs, verb, target }) => `in effect since ${this.time(atMs)}: ${verb} ${target}`);
  }
}
