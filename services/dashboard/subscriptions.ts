import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { realMs, realSeconds, type RealDuration } from "#base/time";
import type { ClusterAccess } from "#driver/cluster-driver";
import { takeSnapshot } from "#driver/snapshot";
import { isInForce, rulesIn } from "#faults/rules";
import { scaledJobs } from "#kube/keda/objects";
import { amountsOf } from "#kube/pod-resources";
import { gateways, httpRoutes } from "#kube/gateway";
import * as resources from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { LoadUpdates } from "#proto/load";
import type { ClusterStatus } from "#proto/supervisor";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { INGRESS } from "#protocol/names/component-names";
import { nodeKindOf } from "#protocol/settings/node-kinds";
import type { ContainerUsage } from "#record/recorder/container-usage";
import type { ChangeHandler, Recorder } from "#record/recorder/recorder";
import { objectOfKey } from "./keys.ts";
import { concernsIn } from "./model/findings.ts";
import * as gauges from "./model/gauges.ts";
import { loadRow } from "./model/loads.ts";
import type { PageModel } from "./model/page-model.ts";
import { containerFactsIn, injectedTargetsIn, trafficFaultsIn } from "./model/pod-facts.ts";
import { controlPlaneOf, isOutage, nodeProcessesOf, noticesFor, ruleRows } from "./model/processes.ts";
import * as serviceSummaries from "./model/service-summaries.ts";
import * as summaries from "./model/summaries.ts";
import { PROXY, type TrafficModel } from "./model/traffic-model.ts";
import { plainReason } from "./plain-reason.ts";
import type { Amount, Overview, Update } from "./protocol.ts";

const READ_TIMEOUT = realSeconds(3);
/** With no page open, everything is polled this many times less often. */
const SLOWDOWN_WITHOUT_PAGES = 5;
/** A container that waits for the host's CPUs for more than this, in millicores, shows that the host is busy. */
const MAX_STARVED_MILLIS = 300;
/** For how long the page then says that the host is busy. */
const BUSY_HOST_NOTICE_MS = 20_000;
/** A diagnosis reads every object, so the next waits this many times as long as one took, up to the limit. */
const DIAGNOSIS_PAUSE_FACTOR = 10;
const DIAGNOSIS_PAUSE_MS = { min: 2000, max: 15_000 };
const MAX_HOLLOW_READS = 50;
const KINDS_WITHOUT_ROWS = [
  "PersistentVolumeClaim",
  "HorizontalPodAutoscaler",
  "ScaledObject",
  "NetworkPolicy",
];
const SILENT_SUPERVISOR =
  "The cluster's supervisor does not answer. Everything here is shown as it last was.";

export interface SubscriptionDeps extends ClusterAccess {
  readonly clusterName: string;
  readonly recorder: Recorder;
  readonly model: PageModel;
  readonly traffic: TrafficModel;
  readonly log: Logger;
}

/** The dashboard's subscriptions to its recorder. They keep the page's model and the charts' series up to date. */
export class Subscriptions {
  private isApiReady = true;
  private isStale = true;
  private starvedAtMs = -Infinity;
  private noticeSinceMs = new Map<string, number>();
  private reportedUsage = new Map<string, Amount>();
  private subjectsWithUsage: readonly string[] = [];
  private lagTotals: gauges.LagTotals | undefined;
  private hasPages = (): boolean => false;
  /** The supervisor's last answers. */
  private answers: { readonly status: ClusterStatus; readonly loads: LoadUpdates } | undefined;
  private isSupervisorSilent = false;
  private isDiagnosed = false;
  private nextDiagnosisMs = -Infinity;
  private hollowReadings: readonly ContainerReading[] = [];

  constructor(private readonly deps: SubscriptionDeps) {}

  start(hasPages: () => boolean, signal: AbortSignal): void {
    const { recorder, log } = this.deps;
    const onError = (error: unknown): void => log.debug({ reason: messageOf(error) }, "a read failed");
    const periodsPerRead = (): number => (hasPages() ? 1 : SLOWDOWN_WITHOUT_PAGES);
    const poll = (period: RealDuration, read: () => unknown): void =>
      recorder.poll(period, read, { signal, periodsPerRead, onError });
    const pollForPages = (period: RealDuration, read: () => unknown): void =>
      recorder.poll(period, () => hasPages() && read(), { signal, onError });
    this.hasPages = hasPages;
    // Every watch and every poll listens to it.
    setMaxListeners(0, signal);
    this.watchObjects(signal).catch(onError);
    poll(realMs(500), () => this.updateOverview());
    poll(realSeconds(1), () => this.updateUsage());
    poll(realSeconds(2), () => this.scrapeApiServer());
    poll(realSeconds(2), () => this.scrapeControllers());
    poll(realSeconds(5), () => this.updateReportedUsage());
    pollForPages(realSeconds(2), () => this.updateCalls(PROXY));
    pollForPages(realSeconds(1), () => this.updateCalls(INGRESS));
    pollForPages(realSeconds(2), () => this.updateHollowReadings());
    pollForPages(realMs(500), () => this.updateConcerns());
    poll(realSeconds(10), () => recorder.forgetBefore(this.nowMs - gauges.KEPT_MINUTES * 60_000));
  }

  /** Records the gauges of the workloads that an update changes. While the model is stale, all of them have a gap. */
  recordWorkloads({ overview, workloads }: Update): void {
    const { recorder, model } = this.deps;
    const wasStale = this.isStale;
    this.isStale = overview ? overview.objects !== "current" : wasStale;
    const unchanged = this.isStale === wasStale ? [] : model.tables.workloads.rows;
    for (const [key, row] of [...Object.entries(workloads ?? {}), ...unchanged]) {
      recorder.series.record(key, this.nowMs, gauges.workloadGauges(this.isStale ? null : row));
    }
  }

  /** Brings the overview and the map up to date with what has been read. With no page open, the map is left as it is. */
  refresh(): void {
    const { model, traffic, control, clusterName } = this.deps;
    const { answers, nowMs, isSupervisorSilent } = this;
    if (!answers) return;
    const { status, loads } = answers;
    const rules = rulesIn(status).filter(isInForce);
    const components = controlPlaneOf(status);
    model.setTime(nowMs);
    model.setNodeProcesses(nodeProcessesOf(status));
    model.setTrafficFaults(trafficFaultsIn(rules));
    const { texts, objects } = noticesFor(components, {
      isApiReady: this.isApiReady,
      isListed: model.isListed,
      isHostBusy: nowMs - this.starvedAtMs < BUSY_HOST_NOTICE_MS,
      fullFolder: control.fullFolder(),
    });
    const shownTexts = isSupervisorSilent ? [SILENT_SUPERVISOR] : texts;
    this.noticeSinceMs = new Map(shownTexts.map((text) => [text, this.noticeSinceMs.get(text) ?? nowMs]));
    if (!this.hasPages() || model.summarized) this.forgetConcerns();

    const downComponents = components.flatMap(({ name, problems }) => (problems.some(isOutage) ? name : []));
    const map = this.hasPages()
      ? traffic.compute({ nowMs, loads: loads.running, rules, downComponents })
      : undefined;
    if (map) model.setTraffic(map.services, map.links);
    const ifSmall = this.isDiagnosed ? "done" : "pending";
    model.setOverview({
      name: clusterName,
      speed: status.speed,
      components,
      rules: ruleRows(status),
      notices: [...this.noticeSinceMs].map(([text, sinceMs]) => ({ text, sinceMs })),
      objects,
      isSupervisorSilent,
      diagnosis: model.summarized ? "skipped" : ifSmall,
      otherProblems: this.otherProblems(),
      trafficNote: map?.note,
      loads: [...(map?.loads ?? []), ...loads.ended.slice(-1).map((load) => loadRow(load))],
    });
  }

  private get nowMs(): number {
    return this.deps.clock.now().epochMs;
  }

  private async watchObjects(signal: AbortSignal): Promise<void> {
    const { recorder, model, traffic } = this.deps;
    const watch = <T extends KubeObject, S>(
      resource: resources.Resource<T>,
      summaryOf: (object: T) => S,
      onChange: ChangeHandler<S>,
    ): Promise<void> => recorder.watchWhenReachable(resource, summaryOf, onChange, signal);
    await Promise.all([
      watch(resources.nodes, summaries.nodeSummary, model.setNode),
      watch(resources.pods, summaries.podSummary, model.setPod),
      watch(resources.deployments, summaries.deploymentSummary, model.setOwner),
      watch(resources.replicaSets, summaries.replicaSetSummary, model.setOwner),
      watch(resources.statefulSets, summaries.statefulSetSummary, model.setOwner),
      watch(resources.daemonSets, summaries.daemonSetSummary, model.setOwner),
      watch(resources.jobs, summaries.jobSummary, model.setOwner),
      watch(resources.cronJobs, summaries.cronJobSummary, model.setOwner),
      watch(resources.controllerRevisions, summaries.revisionSummary, model.setRevision),
      watch(resources.horizontalPodAutoscalers, summaries.hpaSummary, model.setHpa),
      watch(scaledJobs, summaries.scaledJobSummary, model.setOwner),
      watch(resources.services, serviceSummaries.serviceSummary, traffic.setService),
      watch(resources.ingresses, serviceSummaries.ingressSummary, traffic.setService),
      watch(gateways, serviceSummaries.gatewaySummary, traffic.setService),
      watch(httpRoutes, serviceSummaries.routeSummary, traffic.setService),
      watch(resources.endpointSlices, serviceSummaries.sliceSummary, traffic.setSlice),
    ]);
    model.setListed();
    this.refresh();
  }

  private async updateOverview(): Promise<void> {
    const { recorder, clock } = this.deps;
    const markSilent = (): void => {
      this.isSupervisorSilent = true;
      this.refresh();
    };
    const timer = clock.after(READ_TIMEOUT, markSilent);
    try {
      const [status, loads] = await Promise.all([recorder.readStatus(), recorder.readLoads()]);
      this.answers = { status, loads };
      this.isSupervisorSilent = false;
    } catch (error) {
      markSilent();
      throw error;
    } finally {
      timer.cancel();
    }
    this.refresh();
  }

  private async updateCalls(component: string): Promise<void> {
    const { control, recorder, traffic } = this.deps;
    const isNeeded = recorder.components.some(({ name, state }) => name === component && state !== "idle");
    if (!isNeeded || !traffic.isMapped) return;
    try {
      const report = await control.takeCalls?.(component, READ_TIMEOUT);
      if (report) traffic.addCalls(component, report, this.nowMs);
    } catch (error) {
      traffic.setReadError(component, plainReason(error));
    }
  }

  private async updateConcerns(): Promise<void> {
    const { model } = this.deps;
    const startedMs = this.nowMs;
    if (!model.isListed || model.summarized || !this.isApiReady || startedMs < this.nextDiagnosisMs) return;
    try {
      const snapshot = await takeSnapshot(this.deps);
      this.isDiagnosed = snapshot.unreadable === undefined;
      if (this.isDiagnosed)
        model.setConcerns(
          concernsIn(
            snapshot,
            model.workloads.filter(({ owner }) => owner),
          ),
        );
    } catch (error) {
      this.forgetConcerns();
      throw error;
    } finally {
      const { min, max } = DIAGNOSIS_PAUSE_MS;
      const pauseMs = Math.min(max, Math.max(min, DIAGNOSIS_PAUSE_FACTOR * (this.nowMs - startedMs)));
      this.nextDiagnosisMs = this.nowMs + pauseMs;
    }
  }

  private forgetConcerns(): void {
    this.isDiagnosed = false;
    this.deps.model.setConcerns(new Map());
  }

  /** The concerns on objects of the kinds that have no rows. */
  private otherProblems(): Overview["otherProblems"] {
    return [...this.deps.model.concerns].flatMap(([key, { tone, summary }]) => {
      const object = objectOfKey(key);
      return KINDS_WITHOUT_ROWS.includes(object.kind) ? { ...object, health: { tone, text: summary } } : [];
    });
  }

  /** Hollow nodes can be thousands, so only those are asked that have a pod of some injection's target. */
  private async updateHollowReadings(): Promise<void> {
    const { control, recorder, model } = this.deps;
    const pods = injectedTargetsIn(recorder.timeline.faults).flatMap((key) => model.podsOf(key));
    const nodes = [...new Set(pods.flatMap((pod) => (model.isHollow(pod) ? pod.node : [])))];
    const readings = nodes
      .slice(0, MAX_HOLLOW_READS)
      .map((node) => this.tryRead(() => control.containersOn(node)));
    this.hollowReadings = (await Promise.all(readings)).flatMap((each) => each ?? []);
  }

  private async updateUsage(): Promise<void> {
    const { recorder, model } = this.deps;
    const usageByNode = new Map<string, Amount>();
    const containers: ContainerUsage[] = [];
    await recorder.readUsage((node, onNode) => {
      const current = onNode.filter(({ isCurrentRate }) => isCurrentRate);
      containers.push(...current);
      // A node whose containers have been read only once has no rate yet, which is not the same as using nothing.
      if (current.length > 0 || onNode.length === 0) usageByNode.set(node, gauges.totalUsageOf(current));
    }, READ_TIMEOUT);
    model.setUsage(new Map([...this.reportedUsage, ...usageByNode]));
    const lastRead = [...model.tables.nodes.rows.keys()].flatMap((node) => recorder.usageOn(node));
    model.setContainerFacts(
      containerFactsIn([...lastRead.map(({ reading }) => reading), ...this.hollowReadings]),
    );

    const { nowMs } = this;
    if (containers.some(({ sample }) => sample.starvedMillis > MAX_STARVED_MILLIS)) this.starvedAtMs = nowMs;
    const bySubject = gauges.usageGauges(containers, model);
    for (const subject of new Set([...this.subjectsWithUsage, ...bySubject.keys()])) {
      recorder.series.record(subject, nowMs, bySubject.get(subject) ?? gauges.NO_USAGE);
    }
    this.subjectsWithUsage = [...bySubject.keys()];
  }

  /** A node that runs no programs cannot be measured, so its usage is what it reports to the metrics API. */
  private async updateReportedUsage(): Promise<void> {
    const { rows } = this.deps.model.tables.nodes;
    const isUnmeasured = (name: string): boolean => !nodeKindOf(rows.get(name) ?? {}).runsPrograms;
    const isNeeded = [...rows.keys()].some(isUnmeasured);
    const metrics = isNeeded ? await this.tryRead(() => this.deps.api.list(resources.nodeMetrics)) : [];
    const unmeasured = (metrics ?? []).filter(({ metadata }) => isUnmeasured(metadata.name));
    this.reportedUsage = new Map(
      unmeasured.map(({ metadata, usage }) => [metadata.name, summaries.amountOf(amountsOf(usage))]),
    );
  }

  private async scrapeApiServer(): Promise<void> {
    const { api, control, recorder } = this.deps;
    const [isReady = false, metrics] = await Promise.all([
      this.tryRead((signal) => api.isReady(signal)),
      this.tryRead(() => control.metricsOf("api-server")),
    ]);
    this.isApiReady = isReady;
    const staleMs = metrics === undefined ? undefined : gauges.staleStatusMsIn(metrics);
    recorder.series.record(gauges.CLUSTER, this.nowMs, { staleMs });
  }

  private async scrapeControllers(): Promise<void> {
    const { control, recorder } = this.deps;
    const metrics = await this.tryRead(() => control.metricsOf("controllers/leader"));
    const totals = metrics === undefined ? undefined : gauges.lagTotalsIn(metrics);
    recorder.series.record(gauges.CLUSTER, this.nowMs, { lagMs: gauges.meanLagMs(this.lagTotals, totals) });
    this.lagTotals = totals;
  }

  /** Gives undefined if the read fails or times out. */
  private tryRead<T>(read: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    return this.deps.clock.within(READ_TIMEOUT, read).catch(() => undefined);
  }
}
