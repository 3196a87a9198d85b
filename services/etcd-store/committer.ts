import type { Counter, Histogram } from "prom-client";
import { Batcher } from "#base/batcher";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realSeconds, type Moment } from "#base/time";
import type { TxnRequest, TxnResponseInit } from "#proto/etcd";
import { counter, latencyHistogram } from "#telemetry/metrics";
import { RpcCode, RpcError } from "#transport/rpc";
import { etcdError } from "./errors.ts";
import type { Keyspace } from "./mvcc/keyspace.ts";
import { runTxn } from "./mvcc/txn.ts";

const MAX_WAITING_TXNS = 100_000;
/** Refused writes are tried again many times a second, and the log is on the same disk. */
const FAILURE_LOG_PERIOD = realSeconds(10);

export type Outcome = TxnResponseInit | RpcError;

interface Submission {
  readonly txns: readonly TxnRequest[];
  readonly resolve: (outcomes: Outcome[]) => void;
}

/** Runs the transactions that arrive in one turn of the event loop under one durable commit. */
export class Committer {
  private readonly batcher: Batcher<Submission>;
  private waitingTxns = 0;
  private failureLoggedAt: Moment | undefined;
  private readonly seconds: Histogram;
  private readonly total: Counter;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly onCommit: () => void,
    private readonly deps: ComponentDeps,
  ) {
    const { clock, metrics } = deps;
    this.batcher = new Batcher(clock, (group) => this.commitGroup(group));
    this.seconds = latencyHistogram(metrics, "kubedrill_store_commit_seconds", "Time to commit one group.");
    this.total = counter(metrics, "kubedrill_store_transactions_total", "Transactions run.");
  }

  submit(txns: readonly TxnRequest[]): Promise<Outcome[]> {
    return new Promise((resolve) => {
      if (this.waitingTxns + txns.length > MAX_WAITING_TXNS) {
        return resolve(new Array<Outcome>(txns.length).fill(etcdError("tooManyRequests")));
      }
      this.waitingTxns += txns.length;
      this.batcher.add({ txns, resolve });
    });
  }

  private commitGroup(group: readonly Submission[]): void {
    const { clock } = this.deps;
    this.total.inc(this.waitingTxns);
    this.waitingTxns = 0;
    const startMs = clock.monotonicMs();
    const outcomes = this.commit(group.flatMap(({ txns }) => txns));
    for (const { txns, resolve } of group) resolve(outcomes.splice(0, txns.length));
    this.seconds.observe((clock.monotonicMs() - startMs) / 1000);
    this.onCommit();
  }

  /**
   * Commits a group. If that fails, each transaction is tried alone, so that a write which finds no room fails no
   * read beside it.
   */
  private commit(txns: readonly TxnRequest[]): Outcome[] {
    try {
      return this.keyspace.commit(() => txns.map((txn) => this.run(txn)));
    } catch (error) {
      if (txns.length > 1) return txns.flatMap((txn) => this.commit([txn]));
      this.logFailure(error);
      return [diskFailure(error)];
    }
  }

  private logFailure(error: unknown): void {
    const { clock, log } = this.deps;
    const now = clock.now();
    const since = this.failureLoggedAt;
    if (since && !now.hasElapsed(FAILURE_LOG_PERIOD, { since })) return;
    this.failureLoggedAt = now;
    log.error({ reason: messageOf(error) }, "cannot write to the disk; the stored data is as it was");
  }

  private run(txn: TxnRequest): Outcome {
    try {
      return runTxn(this.keyspace, txn);
    } catch (error) {
      if (error instanceof RpcError) return error;
      throw error;
    }
  }
}

export function diskFailure(error: unknown): RpcError {
  if (error instanceof RpcError) return error;
  return new RpcError(RpcCode.INTERNAL, `cannot write the store (is its disk full?): ${messageOf(error)}`);
}
