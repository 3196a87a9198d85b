import { groupBy, SetsByKey } from "#base/collections";
import type { FaultRule } from "#faults/rules";
import { DNS_TARGET } from "#faults/targets";
import type { RunningLoadInit } from "#proto/load";
import type { CallReport } from "#protocol/messages/calls";
import { INGRESS } from "#protocol/names/component-names";
import { balancerIpOf, nodeIpOwning } from "#protocol/names/network";
import type { Capabilities } from "#protocol/settings/isolation";
import type { ChangeHandler } from "#record/recorder/recorder";
import { linkKey, LOAD_KIND, loadKey, objectKey, objectOfKey, OTHER_CLIENTS } from "../keys.ts";
import type { Health, LinkRow, LoadRow, ServiceKind, ServiceRow } from "../protocol.ts";
import { CallHistory, type Hop } from "./call-history.ts";
import { withConcern } from "./findings.ts";
import { linkHealth } from "./link-health.ts";
import { hopsBetween, loadRow, targetKeyOf } from "./loads.ts";
import { replace, type PageModel } from "./page-model.ts";
import { entryHealth, MISSING, serviceHealth } from "./service-health.ts";
import type { Endpoint, ServiceSummary, SliceSummary } from "./service-summaries.ts";
import type { PodSummary } from "./summaries.ts";
import * as topology from "./topology.ts";
import type { Ends, Link } from "./topology.ts";

export const PROXY = "proxy";
/** With more workloads and Services than this, working out the links would take too long. */
export const MAX_MAPPED_OBJECTS = 1000;
/** Totals that are further apart than this say nothing of the present. */
const MAX_LOAD_REPORT_MS = 5000;
/** These lead to kubedrill's own processes, which the control plane's rows show. */
const HIDDEN_SERVICES = [
  objectKey("Service", "default", "kubernetes"),
  objectKey("Service", "kube-system", "kube-dns"),
];

export interface TrafficInput {
  readonly nowMs: number;
  readonly loads: readonly RunningLoadInit[];
  /** The rules that are in force. */
  readonly rules: readonly FaultRule[];
  readonly downComponents: readonly string[];
}

export interface Traffic {
  readonly services: ReadonlyMap<string, ServiceRow>;
  readonly links: ReadonlyMap<string, LinkRow>;
  readonly loads: readonly LoadRow[];
  /** Why the map has no links, or lacks the figures of some. */
  readonly note?: string;
}

/** The Services, the objects that lead to them, and who calls whom. Its rows are worked out only when they are asked for. */
export class TrafficModel {
  readonly services = new Map<string, ServiceSummary>();
  private readonly slices = new SetsByKey<SliceSummary>();
  private readonly history = new CallHistory();
  /** Why each component's last report could not be read. */
  private readonly readErrors = new Map<string, string>();
  private lastLoads = new Map<string, RunningLoadInit>();
  private declared: ReadonlySet<string> = new Set();

  constructor(
    private readonly model: PageModel,
    private readonly capabilities: Pick<Capabilities, "hasKernelRules" | "hasPrivateNetwork">,
  ) {}

  readonly setService: ChangeHandler<ServiceSummary> = (before, after) => {
    const key = (after ?? before)?.key ?? "";
    if (!HIDDEN_SERVICES.includes(key)) replace(this.services, key, before, after);
  };

  readonly setSlice: ChangeHandler<SliceSummary> = (before, after) => {
    if (before) this.slices.delete(before.service, before);
    if (after) this.slices.add(after.service, after);
  };

  get isMapped(): boolean {
    return this.services.size + this.model.tables.workloads.rows.size <= MAX_MAPPED_OBJECTS;
  }

  /** The pods in a Service's EndpointSlices. */
  podsBehind(service: string): PodSummary[] {
    return this.endpointsOf(service).flatMap(({ podUid = "" }) => this.model.pods.get(podUid) ?? []);
  }

  /** Adds a report of the proxy or the Ingress controller. Addresses are looked up now, as other pods will have them later. */
  addCalls(component: string, { overMs, calls }: CallReport, atMs: number): void {
    const { model } = this;
    const pods = new Map([...model.pods.values()].flatMap((pod) => (pod.ip ? [[pod.ip, pod] as const] : [])));
    const services = new Map(
      [...this.services.values()].flatMap(({ key, clusterIp }) =>
        clusterIp ? [clusterIp, balancerIpOf(clusterIp)].map((ip) => [ip, key] as const) : [],
      ),
    );
    const hops = calls.flatMap(({ from, to, podIp = "", ...counts }): Hop[] => {
      const pod = pods.get(podIp);
      const callee = model.workloadOf(pod?.owner);
      const unknownCaller = isPodAddress(from) ? undefined : OTHER_CLIENTS;
      const caller =
        component === INGRESS ? from : (model.workloadOf(pods.get(from)?.owner) ?? unknownCaller);
      if (!caller) return [];
      const service = component === INGRESS ? to && `Service/${to}` : services.get(to);
      const stops = [caller, service || this.headlessServiceOf(caller, pod), callee].flatMap(
        (stop) => stop || [],
      );
      return stops.slice(1).map((stop, index) => ({ from: stops[index] ?? "", to: stop, ...counts }));
    });
    const ofConnections = this.capabilities.hasKernelRules ? "kernel" : "proxy";
    this.history.add({
      reporter: component,
      source: component === INGRESS ? "ingress" : ofConnections,
      atMs,
      overMs,
      hops,
    });
    this.readErrors.delete(component);
  }

  setReadError(component: string, reason: string): void {
    this.readErrors.set(component, reason);
  }

  compute(input: TrafficInput): Traffic {
    this.addLoads(input);
    // Until all is read, a Service may seem to have no endpoints, or not to exist.
    const { isListed } = this.model;
    const services = isListed ? this.serviceRows(input) : new Map<string, ServiceRow>();
    const ofLoads = input.loads.map((load): Link => ({
      from: loadKey(load.id ?? ""),
      to: targetKeyOf(load),
      basis: "load",
    }));
    const links = this.linkRows(
      [...ofLoads, ...(isListed && this.isMapped ? this.knownLinks(input, services) : [])],
      input,
      services,
    );
    const loads = input.loads.map((load) => {
      const link = links.get(linkKey(loadKey(load.id ?? ""), targetKeyOf(load)));
      return loadRow(
        load,
        link?.flows.length ? link.health : { tone: "busy", text: "No request has ended lately" },
      );
    });
    const tooMany = `The map has no links above ${MAX_MAPPED_OBJECTS} workloads and Services.`;
    return { services, links, loads, note: this.isMapped ? this.whyConnectionsAreUncounted() : tooMany };
  }

  private endpointsOf(service: string): Endpoint[] {
    return [...this.slices.get(service)].flatMap(({ endpoints }) => endpoints);
  }

  /** A call to a headless Service goes to a pod's own address. It counts for such a Service if the caller's settings name one. */
  private headlessServiceOf(caller: string, pod: PodSummary | undefined): string | undefined {
    if (!pod) return undefined;
    return [...this.services.values()].find(
      ({ key, clusterIp }) =>
        clusterIp === "None" && this.declared.has(linkKey(caller, key)) && this.podsBehind(key).includes(pod),
    )?.key;
  }

  private addLoads({ nowMs, loads }: TrafficInput): void {
    const running = new Map(loads.map((load) => [loadKey(load.id ?? ""), load]));
    for (const [reporter, load] of running) {
      const before = this.lastLoads.get(reporter);
      const overMs = (load.elapsedMs ?? 0) - (before?.elapsedMs ?? 0);
      if (!before || overMs <= 0 || overMs > MAX_LOAD_REPORT_MS) continue;
      const owners = new Map(this.podsBehind(targetKeyOf(load)).map(({ name, owner }) => [name, owner]));
      const hops = hopsBetween(before, load, (pod) => this.model.workloadOf(owners.get(pod)));
      this.history.add({ reporter, source: "load", atMs: nowMs, overMs, hops });
    }
    this.lastLoads = running;
    this.history.forget(nowMs, (reporter) => reporter.startsWith(`${LOAD_KIND}/`) && !running.has(reporter));
  }

  private serviceRows({ downComponents, loads }: TrafficInput): Map<string, ServiceRow> {
    const { model } = this;
    const rows = new Map<string, ServiceRow>();
    const add = ({ key, kind, namespace, name, ports }: ServiceSummary, health: Health): void =>
      void rows.set(key, {
        key,
        kind,
        namespace,
        name,
        ports,
        health: withConcern(health, model.concerns.get(key)),
      });
    const addIfMissing = (key: string): void => {
      const { kind, ...name } = objectOfKey(key);
      if (!this.services.has(key) && !HIDDEN_SERVICES.includes(key))
        rows.set(key, {
          key,
          kind: kind as ServiceKind,
          ...name,
          ports: [],
          health: MISSING,
          isMissing: true,
        });
    };
    const all = [...this.services.values()];
    const byKind = groupBy(all, ({ kind }) => kind);
    const workloads = model.workloads;
    const isProxyDown = !this.capabilities.hasKernelRules && downComponents.includes(PROXY);
    for (const service of byKind.get("Service") ?? []) {
      const endpoints = this.endpointsOf(service.key).map(({ podUid = "", isReady }) => {
        const pod = model.pods.get(podUid);
        return { isReady, state: pod && model.stateOf(pod), isHollow: pod && model.isHollow(pod) };
      });
      const selected = endpoints.length > 0 ? [] : topology.workloadsSelectedBy(service, workloads);
      add(service, serviceHealth(service, { endpoints, selected, isProxyDown }));
    }
    const links = topology.ruleLinks(all);
    for (const key of [...links.flatMap(({ from, to }) => [from, to]), ...loads.map(targetKeyOf)])
      addIfMissing(key);
    const linksFrom = groupBy(links, ({ from }) => from);
    for (const entry of (["Ingress", "HTTPRoute", "Gateway"] as const).flatMap(
      (kind) => byKind.get(kind) ?? [],
    )) {
      const behind = (linksFrom.get(entry.key) ?? []).flatMap(({ to }) => rows.get(to) ?? []);
      const leadsTo = new Map(behind.map(({ key, health }) => [key, health]));
      add(entry, entryHealth(entry, leadsTo, downComponents.includes(INGRESS)));
    }
    return rows;
  }

  /** The links between objects that exist. Where one is known in several ways, the first way counts. */
  private knownLinks({ rules }: TrafficInput, rows: Traffic["services"]): Link[] {
    const { model } = this;
    const [services, workloads] = [[...this.services.values()], model.workloads];
    const selected = services.flatMap((service) => {
      const serving = this.podsBehind(service.key).flatMap(({ owner }) => model.workloadOf(owner) ?? []);
      const keys =
        serving.length > 0 ? serving : topology.workloadsSelectedBy(service, workloads).map(({ key }) => key);
      return [...new Set(keys)].map((to): Link => ({ from: service.key, to, basis: "selector" }));
    });
    const named = topology.settingsLinks(workloads, services);
    this.declared = new Set(named.map(({ from, to }) => linkKey(from, to)));
    // Traffic that was seen behind a Service or an Ingress does not keep a link that its selector or rules have dropped.
    const seen = [...this.history.seenLinks.values()]
      .filter(({ from }) => !rows.has(from))
      .map(({ from, to }): Link => ({ from, to, basis: "seen" }));
    const exists = (key: string): boolean =>
      rows.has(key) || model.tables.workloads.rows.has(key) || key === OTHER_CLIENTS;
    const links = [...topology.ruleLinks(services), ...selected, ...seen, ...named];
    const struck = rules.flatMap((rule): Link | [] => {
      const [from, to] = [rule.options.from, rule.target].map(topology.keyOfTarget);
      if (!from || !to || rows.has(from)) return [];
      const ends = this.endsOfRule(rule);
      const isDrawn = links.some(
        (link) => link.from === from && topology.strikes(ends, this.endsOfLink(link)),
      );
      return isDrawn ? [] : { from, to, basis: "fault" };
    });
    return [...links, ...struck].filter(({ from, to }) => exists(from) && exists(to));
  }

  private linkRows(
    links: readonly Link[],
    { rules }: TrafficInput,
    services: Traffic["services"],
  ): Map<string, LinkRow> {
    const flowsByLink = this.history.flows();
    const ruleEnds = rules
      .filter(({ enforcer, target }) => enforcer === "traffic" && target !== DNS_TARGET)
      .map((rule) => ({ rule, ends: this.endsOfRule(rule) }));
    const rows = new Map<string, LinkRow>();
    for (const link of links) {
      const key = linkKey(link.from, link.to);
      if (rows.has(key)) continue;
      const ends = ruleEnds.length > 0 ? this.endsOfLink(link) : undefined;
      const own = ruleEnds.flatMap((each) =>
        topology.namesLink(each.rule, link) || (ends && topology.strikes(each.ends, ends)) ? each.rule : [],
      );
      const flows = flowsByLink.get(key) ?? [];
      const unmeasured = this.whyUnmeasured(link);
      const end = services.get(link.to);
      const isDeadEnd = end && (end.isMissing ?? this.lacksEndpoints(link.to));
      rows.set(key, {
        key,
        ...link,
        ...linkHealth({ flows, rules: own, isMeasured: !unmeasured, isDeadEnd }),
        flows,
        unmeasured,
        lastSeenMs: flows.length > 0 ? undefined : this.history.seenLinks.get(key)?.atMs,
        rules: own.map(({ id }) => id),
        faultTargets: this.faultTargetsOf(link),
      });
    }
    return rows;
  }

  private lacksEndpoints(key: string): boolean {
    const service = this.services.get(key);
    return (
      service?.kind === "Service" &&
      !service.externalName &&
      !this.endpointsOf(key).some(({ isReady }) => isReady)
    );
  }

  private uidsOf(key: string): Set<string> {
    const pods = this.services.has(key) ? this.podsBehind(key) : this.model.podsOf(key);
    return new Set(pods.map(({ uid }) => uid));
  }

  private endsOfLink({ from, to }: Link): Ends {
    return { callers: this.services.has(from) ? undefined : this.uidsOf(from), callees: this.uidsOf(to) };
  }

  private endsOfRule({ target, options: { from } }: FaultRule): Ends {
    const { model } = this;
    const uidsOf = (named: string): Set<string> => {
      const key = topology.keyOfTarget(named);
      if (key) return this.uidsOf(key);
      const nodes = [...model.tables.nodes.rows.values()].filter(({ name, zone }) =>
        [`node/${name}`, `zone/${zone}`].includes(named),
      );
      return new Set(nodes.flatMap(({ name }) => model.podsOn(name)).map(({ uid }) => uid));
    };
    return { callers: from === undefined ? undefined : uidsOf(from), callees: uidsOf(target) };
  }

  private faultTargetsOf({ from, to }: Link): LinkRow["faultTargets"] {
    const namesPods = objectOfKey(to).kind !== "Service" || this.services.get(to)?.selector;
    const target = namesPods && this.capabilities.hasKernelRules ? topology.targetOfKey(to) : undefined;
    return target
      ? { target, from: this.services.has(from) ? undefined : topology.targetOfKey(from) }
      : undefined;
  }

  private whyConnectionsAreUncounted(): string | undefined {
    const error = this.readErrors.get(PROXY);
    if (error) return `Connections between pods are not counted: ${error}.`;
    return this.capabilities.hasPrivateNetwork
      ? undefined
      : "Without namespaces, the pod that makes a connection is not known.";
  }

  private whyUnmeasured({ from, to, basis }: Link): string | undefined {
    const [entry, service] = [this.services.get(from), this.services.get(to)];
    if (basis === "load") return undefined;
    if (basis === "rule") {
      if (entry?.servedBy === "other")
        return "Your own controller serves it, and its requests are not counted.";
      if (entry?.kind !== "Ingress" && entry?.kind !== "HTTPRoute")
        return "Requests are counted on the route's own links.";
      return this.history.isCounting(INGRESS)
        ? undefined
        : "The Ingress controller has not reported its requests.";
    }
    if (service?.externalName) return "Calls to an alias are not counted.";
    if (service?.ports.length === 0 && service.clusterIp !== "None") return "Only TCP is counted.";
    const reason =
      basis === "selector" || from === OTHER_CLIENTS ? undefined : this.whyConnectionsAreUncounted();
    return reason ?? (this.history.isCounting(PROXY) ? undefined : "The proxy has not reported connections.");
  }
}

/** Whether an address is one that only a pod can have. If no known pod has it, its pod has just come or gone. */
function isPodAddress(ip: string): boolean {
  const node = nodeIpOwning(ip);
  return node !== undefined && node !== ip && !ip.endsWith(".1");
}
