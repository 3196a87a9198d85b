import { setMaxListeners } from "node:events";
import { TimeoutError, type Clock } from "#base/clock";
import { realMs, realSeconds } from "#base/time";
import { follow, followPart } from "#driver/follow";
import { isExpected } from "#kube/api-error";
import * as resources from "#kube/resources";
import type { Resource } from "#kube/resources";
import type { DaemonSet, Deployment, KubeObject, StatefulSet } from "#kube/types";
import type { ClusterStatus } from "#proto/supervisor";
import { groupOf, isRuntime, nodeOf } from "#protocol/names/component-names";
import type { ClusterControl } from "#driver/cluster-control";
import type { KubeApi } from "#driver/kube-api";
import type { Redactor } from "../redaction/redactor.ts";
import { ContainerLogs } from "./container-logs.ts";
import { monitorHost } from "./host-monitor.ts";
import type { ClusterAccess } from "#driver/cluster-driver";
import { TimelineBuilder } from "./timeline-builder.ts";

const POLL_PERIOD = realSeconds(1);
const CATCH_UP_LIMIT = realSeconds(20);
const CATCH_UP_PERIOD = realMs(10);
const WORKLOADS: readonly Resource<Deployment | StatefulSet | DaemonSet>[] = [
  resources.deployments,
  resources.statefulSets,
  resources.daemonSets,
];

/** Feeds a recorder from a running cluster. It rides out the death of any component. */
export class RunRecorder {
  /** The components that died though nothing asked them to. */
  crashed: readonly string[] = [];
  readonly logs: ContainerLogs;
  /** As the supervisor last listed them. */
  components: ClusterStatus["components"] = [];
  private readonly asking = new Set<string>();
  /** By resource and UID, the latest version that was recorded; Infinity once the object is gone. */
  private readonly versions = new Map<Resource<KubeObject>, Map<string, number>>();
  private lastCatchUp = Promise.resolve();
  private nextCatchUp?: Promise<void>;
  private readonly sharesHost: boolean;
  private sampleHost = (): void => {};

  private readonly builder = new TimelineBuilder();
  readonly timeline = this.builder.timeline;
  private readonly api: KubeApi;
  private readonly control: ClusterControl;
  private readonly clock: Clock;

  constructor(
    { api, control, clock, sharedCpuCount }: ClusterAccess,
    private readonly redactor: Redactor,
  ) {
    this.api = api;
    this.control = control;
    this.clock = clock;
    this.sharesHost = sharedCpuCount !== undefined;
    this.logs = new ContainerLogs(this.timeline, api, clock, redactor);
  }

  get overflowed(): boolean {
    return this.builder.overflowed;
  }

  async readRemaining(): Promise<void> {
    await Promise.all([this.readStatus(), this.readDecisions(), this.logs.flush()]);
  }

  /** Resolves once it has seen what there is, and goes on until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    const { builder, clock } = this;
    const watch = <T extends KubeObject>(
      resource: Resource<T>,
      note: (before: T | undefined, after: T | undefined, atMs: number) => void,
    ): Promise<void> => {
      const versions = new Map<string, number>();
      this.versions.set(resource, versions);
      const onChange = (before: T | undefined, after: T | undefined): void => {
        versions.set(
          (after ?? before)?.metadata.uid ?? "",
          Number(after?.metadata.resourceVersion ?? Infinity),
        );
        note(before, after, clock.now().epochMs);
      };
      return follow(this.api, resource, onChange, { clock, signal });
    };
    if (this.sharesHost) this.sampleHost = monitorHost(builder.timeline.host, clock, signal);
    await Promise.all([
      watch(resources.pods, (before, after, atMs) => {
        builder.pod(before, after, atMs);
        if (after) this.logs.notePod(before, after);
      }),
      // A program or a test's own client may make a Secret too, and may change it before a log shows its value.
      followPart(
        this.api,
        resources.secrets,
        (secret) => this.redactor.hideSecret(secret),
        () => {},
        { clock, signal },
      ),
      watch(resources.services, (_before, after) => after && builder.service(after)),
      watch(resources.nodes, (...change) => builder.node(...change)),
      watch(resources.events, (before, after, atMs) => after && builder.event(before, after, atMs)),
      watch(resources.horizontalPodAutoscalers, (_before, after) => after && builder.autoscaler(after)),
      ...WORKLOADS.map((resource) =>
        watch(resource, (...change) => builder.workload(resource.kind, ...change)),
      ),
    ]);
    const poller = clock.every(POLL_PERIOD, () => this.unlessAsking("supervisor", () => this.poll()));
    signal.addEventListener("abort", () => poller.cancel());
  }

  /** Whether that component runs, with nothing done to its link. Of an elected group, its leader must. */
  works(wanted: string): boolean {
    if (this.isApiDelayed) return false;
    return this.components.some(
      ({ name, state, leader, impairments }) =>
        (name === wanted || (leader && groupOf(name ?? "") === wanted)) &&
        state === "running" &&
        !impairments?.length,
    );
  }

  /** That slows the link of every component. */
  get isApiDelayed(): boolean {
    return this.components.some(({ name, impairments }) => name === "api-server" && impairments?.length);
  }

  get isApiUp(): boolean {
    return ["api-server", "etcd-store"].every((wanted) =>
      this.components.every(({ name, state }) => name !== wanted || state === "running"),
    );
  }

  /**
   * Resolves once the timeline holds all that the API and the supervisor had when it was called. Callers that come
   * while one reading is under way share the next.
   */
  catchUp(): Promise<void> {
    return (this.nextCatchUp ??= this.lastCatchUp.then(() => {
      this.nextCatchUp = undefined;
      const reading = this.readAll([...this.versions].filter(([resource]) => resource !== resources.events));
      this.lastCatchUp = reading.catch(() => {});
      return reading;
    }));
  }

  /** The same with events, which are many, and which only an expectation needs. */
  catchUpWithEvents(): Promise<void> {
    return this.readAll([...this.versions]);
  }

  private async readAll(watched: readonly [Resource<KubeObject>, Map<string, number>][]): Promise<void> {
    await this.readStatus();
    const caughtUp = async (
      signal: AbortSignal,
      [resource, versions]: [Resource<KubeObject>, Map<string, number>],
    ): Promise<void> => {
      const wanted = new Map([...versions.keys()].map((uid) => [uid, Infinity]));
      for (const { metadata } of await this.api.list(resource, undefined, signal))
        wanted.set(metadata.uid, Number(metadata.resourceVersion));
      while ([...wanted].some(([uid, version]) => (versions.get(uid) ?? 0) < version))
        await this.clock.sleep(CATCH_UP_PERIOD, signal);
    };
    if (this.isApiUp) {
      await this.clock
        .within(CATCH_UP_LIMIT, (signal) => {
          setMaxListeners(0, signal);
          return Promise.all(watched.map((entry) => caughtUp(signal, entry)));
        })
        .catch((error: unknown) => {
          // The API server may have gone down meanwhile, and then has nothing new to tell.
          if (!isExpected(error) && !(error instanceof TimeoutError)) throw error;
        });
    }
    this.sampleHost();
  }

  async readStatus(): Promise<ClusterStatus> {
    const status = await this.control.status();
    const { timeline } = this.builder;
    if (status.faults.length >= timeline.faults.length) {
      timeline.faults = status.faults.map(({ atMs, verb, target, components }) => ({
        atMs: atMs ?? 0,
        verb: verb ?? "",
        target: target ?? "",
        components: components ?? [],
      }));
    }
    this.components = status.components;
    this.crashed = status.components.flatMap(({ name, restarts }) => (restarts && name ? [name] : []));
    return status;
  }

  async readDecisions(): Promise<void> {
    const { decisions, workloads } = this.builder.timeline;
    if (!workloads.some(({ autoscaled }) => autoscaled)) return;
    const fresh = await this.control.autoscalerDecisions({ sinceMs: decisions.at(-1)?.atMs });
    const lastMs = decisions.at(-1)?.atMs ?? 0;
    decisions.push(...fresh.filter(({ atMs }) => atMs > lastMs));
  }

  private async poll(): Promise<void> {
    const { components } = await this.readStatus();
    this.unlessAsking("hpa", () => this.readDecisions());
    for (const { name, state } of components) {
      if (state !== "running" || !name || !isRuntime(name)) continue;
      this.unlessAsking(name, async () => {
        for (const reading of await this.control.containersOn(nodeOf(name) ?? ""))
          this.builder.reading(reading);
      });
    }
  }

  /** One that is frozen or dead has nothing to tell, and must hold up no other. */
  private unlessAsking(whom: string, ask: () => Promise<void>): void {
    if (this.asking.has(whom)) return;
    this.asking.add(whom);
    void ask()
      .catch(() => {})
      .then(() => this.asking.delete(whom));
  }
}
