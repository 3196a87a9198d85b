import { isRuntime } from "#cluster/component-names";
import type { Clock } from "#kit/clock";
import { workloadSeconds } from "#kit/time";
import * as resources from "#kube/resources";
import type { Resource } from "#kube/resources";
import type { DaemonSet, Deployment, KubeObject, StatefulSet } from "#kube/types";
import type { ClusterStatus } from "#proto/supervisor";
import type { Control } from "#client/control";
import { follow } from "#client/follow";
import type { HttpApi } from "#client/http-api";
import type { Recorder } from "./recorder.ts";

const POLL_PERIOD = workloadSeconds(1);
const WORKLOADS: readonly Resource<Deployment | StatefulSet | DaemonSet>[] = [
  resources.deployments,
  resources.statefulSets,
  resources.daemonSets,
];

/** Feeds a recorder from a running cluster. It rides out the death of any component. */
export class Observer {
  /** The components that died though nothing asked them to. */
  crashed: readonly string[] = [];
  private readonly asking = new Set<string>();

  constructor(
    private readonly recorder: Recorder,
    private readonly api: HttpApi,
    private readonly control: Control,
    private readonly clock: Clock,
  ) {}

  /** Resolves once it has seen what there is, and goes on until the signal aborts. */
  async start(signal: AbortSignal): Promise<void> {
    const { recorder, clock } = this;
    const watch = <T extends KubeObject>(
      resource: Resource<T>,
      note: (before: T | undefined, after: T | undefined, atMs: number) => void,
    ): Promise<void> =>
      follow(this.api, resource, (before, after) => note(before, after, clock.now().epochMs), {
        clock,
        signal,
      });
    await Promise.all([
      watch(resources.pods, (...change) => recorder.pod(...change)),
      watch(resources.nodes, (...change) => recorder.node(...change)),
      watch(resources.events, (before, after, atMs) => after && recorder.event(before, after, atMs)),
      watch(resources.horizontalPodAutoscalers, (_before, after) => after && recorder.autoscaler(after)),
      ...WORKLOADS.map((resource) =>
        watch(resource, (...change) => recorder.workload(resource.kind, ...change)),
      ),
    ]);
    const poller = clock.every(POLL_PERIOD, () => this.unlessAsking("supervisor", () => this.poll()));
    signal.addEventListener("abort", () => poller.cancel());
  }

  async readFaults(): Promise<ClusterStatus> {
    const status = await this.control.status();
    const { timeline } = this.recorder;
    if (status.faults.length >= timeline.faults.length) {
      timeline.faults = status.faults.map(({ atMs, verb, target, components }) => ({
        atMs: atMs ?? 0,
        verb: verb ?? "",
        target: target ?? "",
        components: components ?? [],
      }));
    }
    this.crashed = status.components.flatMap(({ name, restarts }) => (restarts && name ? [name] : []));
    return status;
  }

  async readDecisions(): Promise<void> {
    const { decisions, workloads } = this.recorder.timeline;
    if (!workloads.some(({ autoscaled }) => autoscaled)) return;
    const fresh = await this.control.ask("hpa/leader", "decisions", { sinceMs: decisions.at(-1)?.atMs });
    const lastMs = decisions.at(-1)?.atMs ?? 0;
    decisions.push(...fresh.filter(({ atMs }) => atMs > lastMs));
  }

  private async poll(): Promise<void> {
    const { components } = await this.readFaults();
    this.unlessAsking("hpa", () => this.readDecisions());
    for (const { name, state } of components) {
      if (state !== "running" || !name || !isRuntime(name)) continue;
      this.unlessAsking(name, async () => {
        for (const reading of await this.control.ask(name, "containers", null))
          this.recorder.reading(reading);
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
