import { TimeoutError, type Clock } from "#base/clock";
import { UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { hasRoom } from "#host/disk-space";
import {
  LoadHistoryService,
  LoadService,
  type LoadNews,
  type LoadPlanInit,
  type LoadProgress,
} from "#proto/load";
import {
  SupervisorService,
  type ClusterStatus,
  type FaultRequestInit,
  type NodeRemovalInit,
  type NodeStatus,
  type StoreAccess,
} from "#proto/supervisor";
import type { AnswerOf, QuestionOf, Topic } from "#protocol/messages/questions";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { GrpcClient } from "#transport/grpc-client";
import { hasRpcCode, RpcCode, RpcError } from "#transport/rpc";
import type { RpcClient, CallOptions } from "#transport/rpc-client";
import { requireRunning, type ClusterHandle } from "./handle.ts";

/** Long enough for a cluster that is still starting. */
const ANSWER_LIMIT = realSeconds(90);
const STORE_PAGE_BYTES = 8192;
const SLOW_AFTER = realSeconds(5);

/** The supervisor of a running cluster. */
export class Control {
  private readonly client: RpcClient;

  /** `onSlow` hears of each call that has gone unanswered for a few seconds. */
  constructor(
    private readonly cluster: ClusterHandle,
    private readonly clock: Clock,
    private readonly onSlow: () => void = () => {},
  ) {
    this.client = new GrpcClient(requireRunning(cluster));
  }

  /** The cluster's folder, if its disk cannot take even one page of the store. */
  fullFolder(): string | undefined {
    const { path } = this.cluster.folder;
    return hasRoom(path, STORE_PAGE_BYTES) ? undefined : path;
  }

  status(): Promise<ClusterStatus> {
    return this.call((options) => this.client.call(SupervisorService.status, {}, options));
  }

  /** Gives the components that it changed. */
  async fault(request: FaultRequestInit): Promise<string[]> {
    return (await this.call((options) => this.client.call(SupervisorService.fault, request, options)))
      .components;
  }

  /** Adds to the fault log. */
  async note(verb: string, target: string): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.note, { verb, target }, options));
  }

  async addNodes(wish: Partial<NodeConfig>, count: number): Promise<NodeStatus[]> {
    const request = { json: JSON.stringify(wish), count };
    return (await this.call((options) => this.client.call(SupervisorService.addNodes, request, options)))
      .nodes;
  }

  async removeNode(request: NodeRemovalInit): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.removeNode, request, options));
  }

  openStore(): Promise<StoreAccess> {
    return this.call((options) => this.client.call(SupervisorService.openStore, {}, options));
  }

  async setSpeed(speed: number): Promise<void> {
    await this.call((options) => this.client.call(SupervisorService.setSpeed, { speed }, options));
  }

  /** `component` is a name that `status` lists, or `GROUP/leader`. */
  async ask<T extends Topic>(
    component: string,
    topic: T,
    question: QuestionOf<T>,
    limit = ANSWER_LIMIT,
  ): Promise<AnswerOf<T>> {
    const request = { component, topic, json: JSON.stringify(question) };
    const { json } = await this.call(
      (options) => this.client.call(SupervisorService.ask, request, options),
      limit,
    );
    return JSON.parse(json) as AnswerOf<T>;
  }

  /** Ends quietly when the signal aborts. */
  async *load(plan: LoadPlanInit, signal: AbortSignal): AsyncGenerator<LoadProgress> {
    try {
      yield* this.client.stream(LoadService.run, plan, { signal });
    } catch (error) {
      if (!signal.aborted) throw this.explain(error);
    }
  }

  /** Sets the rate of a load that has reported. At 0 it ends, once its requests have. */
  async steerLoad(id: string, ratePerSecond: number): Promise<void> {
    await this.call((options) => this.client.call(LoadService.steer, { id, ratePerSecond }, options));
  }

  /** The loads that run, and the results of all since that cursor. */
  loadsAfter(cursor: number): Promise<LoadNews> {
    return this.call((options) => this.client.call(LoadHistoryService.after, { cursor }, options));
  }

  private call<T>(call: (options: CallOptions) => Promise<T>, limit = ANSWER_LIMIT): Promise<T> {
    const slow = this.clock.after(SLOW_AFTER, this.onSlow);
    return this.clock
      .within(limit, (signal) => call({ signal }))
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
