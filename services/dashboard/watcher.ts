import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import type { ClusterControl } from "#driver/cluster-control";
import { followPart } from "#driver/follow";
import type { KubeApi } from "#driver/kube-api";
import { amountsOf } from "#kube/pod-resources";
import * as resources from "#kube/resources";
import type { KubeObject, Service } from "#kube/types";
import { secondsIn } from "#load/results";
import type { RunningLoadInit } from "#proto/load";
import type { ContainerReading } from "#protocol/messages/container-reading";
import { nodeOf, runtimeOf } from "#protocol/names/component-names";
import type { PageModel } from "./model/page-model.ts";
import * as summaries from "./model/summaries.ts";
import { controlPlaneOf, noticesFor, nodeProcessesOf } from "./model/processes.ts";
import type { Recording } from "./model/recording.ts";
import type { Amount, LoadRow, ServiceRow } from "./protocol.ts";

const ANSWER_LIMIT = realSeconds(3);
/** With no page open, it samples this many times less often. */
const UNWATCHED_SLOWDOWN = 5;

/** How the dashboard reaches the cluster. */
export interface Access extends ComponentDeps {
  readonly api: KubeApi;
  readonly control: ClusterControl;
}

const serviceRow = ({ metadata: { namespace = "", name }, spec }: Service): ServiceRow => ({
  namespace,
  name,
  ports: (spec.ports ?? []).flatMap(({ port, protocol }) => (protocol === "TCP" && port ? port : [])),
});

const loadRow = (load: RunningLoadInit): LoadRow => ({
  id: load.id ?? "",
  namespace: load.namespace ?? "",
  target: `svc/${load.service}${load.port ? `:${load.port}` : ""}${load.path ?? ""}`,
  secondsLeft: Math.max(0, Math.round(((load.durationMs ?? 0) - (load.elapsedMs ?? 0)) / 1000)),
  sent: load.sent ?? 0,
  failed: load.failed ?? 0,
});

/** Keeps the model and the recording current. Each source has its own loop, so a dead one holds up no other. */
export class Watcher {
  private contact = { ready: true, listed: false };
  private noticedAtMs = new Map<string, number>();
  private runtimes: readonly string[] = [];
  private hollowUsage: readonly (readonly [string, Amount])[] = [];
  private loadCursor = 0;

  constructor(
    private readonly name: string,
    private readonly model: PageModel,
    private readonly recording: Recording,
    private readonly access: Access,
  ) {}

  start(isWatched: () => boolean): void {
    const { clock, log } = this.access;
    const repeat = async (periodMs: number, sample: () => Promise<void> | void): Promise<never> => {
      for (;;) {
        try {
          await sample();
        } catch (error) {
          log.debug({ reason: messageOf(error) }, "no sample");
        }
        for (let waited = 0; waited === 0 || (!isWatched() && waited < UNWATCHED_SLOWDOWN); waited++) {
          await clock.sleep(realMs(periodMs));
        }
      }
    };
    void this.followObjects();
    void repeat(500, () => this.readProcesses());
    void repeat(1000, () => this.readContainers());
    void repeat(2000, () => this.readApiServer());
    void repeat(2000, () => this.readControllers());
    void repeat(5000, () => this.readHollowUsage());
    void repeat(10_000, () => this.recording.prune(this.nowMs));
  }

  private get nowMs(): number {
    return this.access.clock.now().epochMs;
  }

  private async followObjects(): Promise<void> {
    const { model, access } = this;
    const keep = async <T extends KubeObject, P>(
      resource: resources.Resource<T>,
      partOf: (object: T) => P,
      set: (before: P | undefined, after: P | undefined) => void,
    ): Promise<void> => {
      const tools = { clock: access.clock, signal: new AbortController().signal };
      for (;;) {
        // A list that breaks off has reported objects of which the next attempt knows nothing.
        let partial: Set<P> | undefined = new Set<P>();
        const report = (before: P | undefined, after: P | undefined): void => {
          if (after) partial?.add(after);
          set(before, after);
        };
        try {
          await followPart(access.api, resource, partOf, report, tools);
          partial = undefined;
          return;
        } catch {
          for (const part of partial ?? []) set(part, undefined);
          await access.clock.sleep(realSeconds(1));
        }
      }
    };
    await Promise.all([
      keep(resources.nodes, summaries.nodeSummary, model.setNode),
      keep(resources.pods, summaries.podSummary, model.setPod),
      keep(resources.deployments, summaries.deploymentSummary, model.setOwner),
      keep(resources.replicaSets, summaries.replicaSetSummary, model.setOwner),
      keep(resources.statefulSets, summaries.statefulSetSummary, model.setOwner),
      keep(resources.daemonSets, summaries.daemonSetSummary, model.setOwner),
      keep(resources.jobs, summaries.jobSummary, model.setOwner),
      keep(resources.cronJobs, summaries.cronJobSummary, model.setOwner),
      keep(resources.controllerRevisions, summaries.revisionSummary, model.setRevision),
      keep(resources.horizontalPodAutoscalers, summaries.hpaSummary, model.setHpa),
      keep(resources.services, serviceRow, model.setService),
    ]);
    this.contact.listed = true;
  }

  private async readProcesses(): Promise<void> {
    const { control } = this.access;
    const [status, loads] = await Promise.all([control.status(), control.loadsAfter(this.loadCursor)]);
    this.loadCursor = loads.cursor;
    this.recording.seconds.push(...secondsIn(loads));
    this.recording.faults = status.faults;
    const real = new Set(status.nodes.flatMap(({ name, hollow }) => (hollow ? [] : runtimeOf(name ?? ""))));
    this.runtimes = status.components.flatMap(({ name, state }) =>
      name && real.has(name) && state === "running" ? name : [],
    );
    const components = controlPlaneOf(status);
    const { texts, stale } = noticesFor(components, {
      ...this.contact,
      hostBusy: this.recording.hostWasBusy(this.nowMs),
    });
    this.noticedAtMs = new Map(texts.map((text) => [text, this.noticedAtMs.get(text) ?? this.nowMs]));
    const notices = [...this.noticedAtMs].map(([text, sinceMs]) => ({ text, sinceMs }));
    const overview = {
      name: this.name,
      speed: status.speed,
      components,
      notices,
      stale,
      loads: loads.running.map(loadRow),
    };
    this.model.setProcesses(overview, nodeProcessesOf(status));
  }

  private async readContainers(): Promise<void> {
    const byNode = new Map<string, ContainerReading[]>();
    await Promise.all(
      this.runtimes.map(async (runtime) => {
        const readings = await this.orNothing(() => this.access.control.containersOn(nodeOf(runtime) ?? ""));
        if (readings) byNode.set(nodeOf(runtime) ?? "", readings);
      }),
    );
    this.model.setUsage(
      new Map([...this.hollowUsage, ...this.recording.noteReadings(byNode, this.model, this.nowMs)]),
    );
  }

  /** Hollow nodes have no processes to measure, so their usage is what they report. */
  private async readHollowUsage(): Promise<void> {
    const { rows } = this.model.tables.nodes;
    const any = [...rows.values()].some(({ hollow }) => hollow);
    const samples = any ? await this.orNothing(() => this.access.api.list(resources.nodeMetrics)) : [];
    this.hollowUsage = (samples ?? []).flatMap(({ metadata: { name }, usage }) =>
      rows.get(name)?.hollow ? [[name, summaries.amountOf(amountsOf(usage))] as const] : [],
    );
  }

  private async readApiServer(): Promise<void> {
    const { api, control } = this.access;
    const [ready = false, page] = await Promise.all([
      this.orNothing((signal) => api.isReady(signal)),
      this.orNothing(() => control.metricsOf("api-server")),
    ]);
    this.contact.ready = ready;
    this.recording.noteStaleness(page, this.nowMs);
  }

  private async readControllers(): Promise<void> {
    const page = await this.orNothing(() => this.access.control.metricsOf("controllers/leader"));
    this.recording.noteLag(page, this.nowMs);
  }

  private orNothing<T>(read: (signal: AbortSignal) => Promise<T>): Promise<T | undefined> {
    return this.access.clock.within(ANSWER_LIMIT, read).catch(() => undefined);
  }
}
