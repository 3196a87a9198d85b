import { constants } from "node:os";
import type { Surroundings } from "#kit/component";
import { messageOf } from "#kit/errors";
import { counter, latencyHistogram } from "#kit/metrics";
import { RpcCode, RpcError } from "#kit/rpc";
import type { TxnRequest, TxnResponseInit } from "#proto/etcd";
import type { Counter, Histogram } from "prom-client";
import { etcdError } from "./errors.ts";
import type { Keyspace } from "./mvcc/keyspace.ts";
import { runTxn } from "./mvcc/txn.ts";

const MAX_WAITING_TXNS = 100_000;

export type Outcome = TxnResponseInit | RpcError;

interface Submission {
  readonly txns: readonly TxnRequest[];
  readonly resolve: (outcomes: Outcome[]) => void;
}

/** Runs the transactions that arrive in one turn of the event loop under one durable commit. */
export class Committer {
  private waiting: Submission[] = [];
  private waitingTxns = 0;
  private readonly seconds: Histogram;
  private readonly total: Counter;

  constructor(
    private readonly keyspace: Keyspace,
    private readonly onCommit: () => void,
    private readonly surroundings: Surroundings,
  ) {
    const { metrics } = surroundings;
    this.seconds = latencyHistogram(metrics, "kubedrill_store_commit_seconds", "Time to commit one group.");
    this.total = counter(metrics, "kubedrill_store_transactions_total", "Transactions run.");
  }

  submit(txns: readonly TxnRequest[]): Promise<Outcome[]> {
    return new Promise((resolve) => {
      if (this.waitingTxns + txns.length > MAX_WAITING_TXNS) {
        return resolve(new Array<Outcome>(txns.length).fill(etcdError("tooManyRequests")));
      }
      this.waitingTxns += txns.length;
      if (this.waiting.push({ txns, resolve }) === 1) setImmediate(() => this.commitWaiting());
    });
  }

  private commitWaiting(): void {
    const { clock, log } = this.surroundings;
    const group = this.waiting;
    this.total.inc(this.waitingTxns);
    [this.waiting, this.waitingTxns] = [[], 0];
    const startMs = clock.monotonicMs();
    try {
      const outcomes = this.keyspace.commit(() => group.map(({ txns }) => txns.map((txn) => this.run(txn))));
      group.forEach(({ resolve }, at) => resolve(outcomes[at] ?? []));
    } catch (error) {
      log.error({ err: error }, "could not commit; the stored data is as it was");
      const failure = diskFailure(error);
      for (const { txns, resolve } of group) resolve(txns.map(() => failure));
    }
    this.seconds.observe((clock.monotonicMs() - startMs) / 1000);
    this.onCommit();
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

const { ENOSPC, EDQUOT, EFBIG } = constants.errno;

export function diskFailure(error: unknown): RpcError {
  if (error instanceof RpcError) return error;
  const { code } = error as { code?: number };
  if (code === ENOSPC || code === EDQUOT || code === EFBIG) return etcdError("noSpace");
  return new RpcError(RpcCode.INTERNAL, `cannot write the store (is its disk full?): ${messageOf(error)}`);
}
