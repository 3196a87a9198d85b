import { TimeoutError, type Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realSeconds, type RealDuration } from "#base/time";
import { componentClient } from "#component/supervision/component-client";
import type { ClusterControl } from "#driver/cluster-control";
import type { FaultRequest } from "#faults/request";
import { hasRoom } from "#host/disk-space";
import {
  LoadHistoryService,
  LoadService,
  type LoadUpdates,
  type LoadPlanInit,
  type LoadProgress,
} from "#proto/load";
import {
  SupervisorService,
  type ClusterStatus,
  type NodeRemovalInit,
  type NodeStatus,
  type StoreAccess,
} from "#proto/supervisor";
import type { Refusal } from "#protocol/messages/api-access";
import type { CallReport } from "#protocol/messages/calls";
import type {
  PodInjection,
  ServicePortRef,
  BackendConnection,
  ComponentApi,
} from "#protocol/messages/component-api";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { DeschedulerPass, PassFilter } from "#protocol/messages/descheduler-passes";
import type { DecisionFilter, DecisionRecord } from "#protocol/messages/hpa-decisions";
import type { PlacementExplanation } from "#protocol/messages/placement";
import type { ProbeStreak } from "#protocol/messages/probe-streak";
import { agentOf, DESCHEDULER, runtimeOf } from "#protocol/names/component-names";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { GrpcClient } from "#transport/grpc-client";
import { hasRpcCode, RpcCode, RpcError } from "#transport/rpc";
import type { RpcClient, CallOptions } from "#transport/rpc-client";
import { requireRunning, type ClusterHandle } from "./handle.ts";

/** The time-out of a call, which is long enough for a cluster that is still starting. */
const CALL_TIMEOUT = realSeconds(90);
/** `start` waits for a node that is shutting down, whose notice or grace period can be an hour. */
const START_TIMEOUT = realSeconds(3700);
const STORE_PAGE_BYTES = 8192;
const SLOW_AFTER = realSeconds(5);

/** A gRPC client of a live cluster's supervisor. */
export class SupervisorClient implements ClusterControl {
  private readonly client: RpcClient;

  /** `remark` is given a message for each call that has gone unanswered for a few seconds. */
  constructor(
    private readonly cluster: ClusterHandle,
    private readonly clock: Clock,
    private readonly remark: (text: string) => void = () => {},
  ) {
    this.client = new GrpcClient(requireRunning(cluster));
  }

  fullFolder(): string | undefined {
    const { path } = this.cluster.folder;
    return hasRoom(path, STORE_PAGE_BYTES) ? undefined : path;
  }

  status(): Promise<ClusterStatus> {
    return this.call((options) => this.client.call(SupervisorService.status, {}, options));
  }

  async fault({ options: named = {}, ...rest }: FaultRequest): Promise<string[]> {
    const request = { ...rest, optionsJson: JSON.stringify(named) };
    const timeout = rest.verb === "start" ? START_TIMEOUT : CALL_TIMEOUT;
    return (
      await this.call((options) => this.client.call(SupervisorService.fault, request, options), timeout)
    ).components;
  }

  async note(verb: string, target: string): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.note, { verb, target }, options));
  }

  async addNodes(config: Partial<NodeConfig>, count: number): Promise<NodeStatus[]> {
    const request = { json: JSON.stringify(config), count };
    return (await this.call((options) => this.client.call(SupervisorService.addNodes, request, options)))
      .nodes;
  }

  async removeNode(request: NodeRemovalInit): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.removeNode, request, options));
  }

  openStore(): Promise<StoreAccess> {
    return this.call((options) => this.client.call(SupervisorService.openStore, {}, options));
  }

  async commandPrefix(): Promise<string[]> {
    return (await this.call((options) => this.client.call(SupervisorService.getCommandPrefix, {}, options)))
      .words;
  }

  async setSpeed(speed: number): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.setSpeed, { speed }, options));
  }

  injectIntoPod(node: string, injection: PodInjection): Promise<string[]> {
    return this.component(runtimeOf(node)).injectFault(injection);
  }

  containersOn(node: string, timeout?: RealDuration): Promise<ContainerReading[]> {
    return this.component(runtimeOf(node), timeout).listContainers();
  }

  autoscalerDecisions(filter: DecisionFilter, timeout?: RealDuration): Promise<DecisionRecord[]> {
    return this.component("hpa/leader", timeout).listHpaDecisions(filter);
  }

  deschedulerPasses(filter: PassFilter, timeout?: RealDuration): Promise<DeschedulerPass[]> {
    return this.component(DESCHEDULER, timeout).listDeschedulerPasses(filter);
  }

  refusals(timeout?: RealDuration): Promise<Refusal[]> {
    return this.component("api-server", timeout).listRefusals();
  }

  placementOf(podUid: string, timeout?: RealDuration): Promise<PlacementExplanation | null> {
    return this.component("scheduler/leader", timeout).getPlacement(podUid);
  }

  probeResults(node: string, podUid: string): Promise<readonly ProbeStreak[]> {
    return this.component(agentOf(node)).listProbeResults(podUid);
  }

  routedPods(): Promise<string[]> {
    return this.component("proxy").listRoutedPods();
  }

  connectToBackends(port: ServicePortRef): Promise<BackendConnection[]> {
    return this.component("proxy").connectToBackends(port);
  }

  takeCalls(component: string, timeout?: RealDuration): Promise<CallReport> {
    return this.component(component, timeout).takeCalls();
  }

  metricsOf(component: string): Promise<string> {
    return this.component(component).getMetrics();
  }

  async *load(plan: LoadPlanInit, signal: AbortSignal): AsyncGenerator<LoadProgress> {
    try {
      yield* this.client.stream(LoadService.run, plan, { signal });
    } catch (error) {
      if (!signal.aborted) throw this.explain(error);
    }
  }

  async setLoadRate(id: string, ratePerSecond: number): Promise<void> {
    await this.call((options) => this.client.call(LoadService.setRate, { id, ratePerSecond }, options));
  }

  loadsAfter(cursor: number): Promise<LoadUpdates> {
    return this.call((options) => this.client.call(LoadHistoryService.after, { cursor }, options));
  }

  /** Returns a client whose calls the supervisor passes on. `name` is one that `status` lists, or `GROUP/leader`. */
  private component(name: string, timeout?: RealDuration): ComponentApi {
    return componentClient(name, (method, request) =>
      this.call((options) => this.client.call(method, request, options), timeout),
    );
  }

  private call<T>(call: (options: CallOptions) => Promise<T>, timeout = CALL_TIMEOUT): Promise<T> {
    const slow = this.clock.after(SLOW_AFTER, () =>
      this.remark(`Waiting for cluster ${this.cluster.name}, which is starting or busy.`),
    );
    return this.clock
      .within(timeout, (signal) => call({ signal }))
      .catch((error: unknown) => Promise.reject(this.explain(error)))
      .finally(() => slow.cancel());
  }

  private explain(error: unknown): Error {
    const supervisor = `the supervisor of cluster ${this.cluster.name}`;
    if (error instanceof TimeoutError) return new UserError(`${supervisor} gave ${error.message}`);
    if (!(error instanceof RpcError)) return error as Error;
    const lost = hasRpcCode(error, RpcCode.UNAVAILABLE) || hasRpcCode(error, RpcCode.CANCELLED);
    return new UserError(
      lost ? `lost contact with cluster ${this.cluster.name}: ${error.message}` : error.message,
    );
  }
}
