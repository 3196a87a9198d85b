import type { Histogram } from "prom-client";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import { ApiError } from "#kube/api-error";
import {
  KVService,
  type RangeRequestInit,
  type RangeResponse,
  type TxnRequestInit,
  type TxnResponse,
  type WatchResponse,
} from "#proto/etcd";
import type { Endpoint } from "#protocol/names/endpoint";
import { asServers, type Servers } from "#protocol/settings/servers";
import { latencyHistogram } from "#telemetry/metrics";
import { EtcdClient } from "#transport/etcd-client";
import type { RpcTransport } from "#transport/rpc-transport";
import { OBJECTS_START } from "./keys.ts";
import { TxnBatcher } from "./txn-batcher.ts";

/**
 * The timeout of a call to the store. It is shorter than the components' timeout for the API server, so that they get
 * the real cause.
 */
export const STORE_TIMEOUT = realSeconds(5);

/** The key that, as both ends of a range, means every key to etcd. */
const EVERY_KEY = Buffer.from([0]);

export const storeUnavailable = (reason: string): ApiError =>
  new ApiError(503, "ServiceUnavailable", `the cluster's store is unavailable: ${reason}`);

/**
 * The error for a store that is out of space. etcd's message is the same for a full disk and a reached quota, so this
 * names the cause.
 */
function refusedForSpace(isOwnStore: boolean, reason: string): ApiError {
  const cause = isOwnStore
    ? "its disk is full"
    : "etcd has reached its quota, and needs a compaction, a defragmentation and its alarm disarmed";
  return new ApiError(503, "ServiceUnavailable", `the cluster's store refuses writes: ${cause} (${reason})`);
}

/**
 * The calls that the API server makes to etcd. Each fails in bounded time, and a failed write may still have been
 * committed.
 */
export interface Store {
  /** Runs a transaction. `operation` is the label of its latency metric. */
  txn(operation: string, txn: TxnRequestInit): Promise<TxnResponse>;
  range(request: RangeRequestInit): Promise<RangeResponse>;
  currentRevision(): Promise<number>;
  compact(revision: number): Promise<void>;
  /** Watches every key, so that a revision made by another client of the store is seen too. */
  watch(startRevision: number): AsyncIterable<WatchResponse>;
}

/**
 * Regroups watch responses into whole revisions. A fragment may end within a revision, and a watch that broke there
 * would resume without the rest of it.
 */
export async function* inWholeRevisions(
  responses: AsyncIterable<WatchResponse>,
): AsyncGenerator<WatchResponse> {
  let held: WatchResponse["events"] = [];
  for await (const response of responses) {
    const events = held.concat(response.events);
    const last = events.at(-1)?.kv?.modRevision;
    held = response.fragment ? events.splice(events.findIndex(({ kv }) => kv?.modRevision === last)) : [];
    response.events = events;
    yield response;
  }
}

export class StoreClient implements Store {
  private readonly etcd: EtcdClient;
  private readonly latency: Histogram;
  /** Undefined for a real etcd, which has no batch call. */
  private readonly batcher: TxnBatcher | undefined;

  constructor(
    target: Endpoint | Servers,
    rpc: RpcTransport,
    private readonly deps: ComponentDeps,
  ) {
    this.etcd = new EtcdClient(rpc.connect, asServers(target), deps.clock, STORE_TIMEOUT);
    this.batcher =
      "addresses" in target ? undefined : new TxnBatcher(this.etcd.rpc, deps.clock, STORE_TIMEOUT);
    this.latency = latencyHistogram(
      deps.metrics,
      "etcd_request_duration_seconds",
      "Time from a request to the store until its answer.",
      ["operation"],
    );
  }

  txn(operation: string, txn: TxnRequestInit): Promise<TxnResponse> {
    return this.measure(operation, () => this.batcher?.commit(txn) ?? this.etcd.call(KVService.txn, txn));
  }

  range(request: RangeRequestInit): Promise<RangeResponse> {
    return this.measure("list", () => this.etcd.call(KVService.range, request, { waitForServer: true }));
  }

  async currentRevision(): Promise<number> {
    const read = { key: OBJECTS_START, countOnly: true };
    // The batch stream keeps it behind earlier writes. An etcd past its quota refuses even a transaction that only reads.
    const { header } = await this.measure<TxnResponse | RangeResponse>(
      "getCurrentResourceVersion",
      () =>
        this.batcher?.commit({ success: [{ requestRange: read }] }) ?? this.etcd.call(KVService.range, read),
    );
    return header?.revision ?? 0;
  }

  async compact(revision: number): Promise<void> {
    await this.measure("compact", () => this.etcd.call(KVService.compact, { revision }));
  }

  watch(startRevision: number): AsyncIterable<WatchResponse> {
    // Unless it may send fragments, etcd catches up in replies of 1,000 revisions, whatever their size.
    const createRequest = { key: EVERY_KEY, rangeEnd: EVERY_KEY, startRevision, fragment: true };
    return inWholeRevisions(this.etcd.watch({ createRequest }));
  }

  private async measure<T>(operation: string, call: () => Promise<T>): Promise<T> {
    const { clock } = this.deps;
    const startMs = clock.monotonicMs();
    try {
      return await call();
    } catch (error) {
      const reason = messageOf(error);
      throw reason.endsWith("database space exceeded")
        ? refusedForSpace(this.batcher !== undefined, reason)
        : storeUnavailable(reason);
    } finally {
      this.latency.observe({ operation }, (clock.monotonicMs() - startMs) / 1000);
    }
  }
}
