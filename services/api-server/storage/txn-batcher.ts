import { TimeoutError, type Clock, type Timer } from "#base/clock";
import type { RealDuration } from "#base/time";
import {
  BatchService,
  type TxnBatchInit,
  type TxnBatchResult,
  type TxnOutcomeInit,
  type TxnRequestInit,
  type TxnResponse,
} from "#proto/etcd";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Duplex, RpcClient } from "#transport/rpc-client";

const MAX_BATCH_TXNS = 256;
const MAX_BATCH_BYTES = 8 * 2 ** 20;
/** The most batches in flight. While they are, later transactions gather into a larger batch. */
const MAX_BATCHES_IN_FLIGHT = 4;

interface Pending {
  readonly txn: TxnRequestInit;
  resolve(response: TxnResponse): void;
  reject(error: unknown): void;
}

type Call = Duplex<TxnBatchInit, TxnBatchResult>;

/**
 * Sends transactions over etcd-store's batch stream. The stream outlives a timeout, so that a read made after a
 * freeze is answered after the writes whose outcome the freeze left unknown.
 */
export class TxnBatcher {
  private call: Call | undefined;
  private readonly waiting: Pending[] = [];
  private readonly inFlight: Pending[][] = [];
  private timeoutTimer: Timer | undefined;
  /** Set from a timeout until the store next answers, so that callers fail at once meanwhile. */
  private timeoutError: TimeoutError | undefined;

  constructor(
    private readonly rpc: Pick<RpcClient, "duplex">,
    private readonly clock: Clock,
    private readonly timeout: RealDuration,
  ) {}

  commit(txn: TxnRequestInit): Promise<TxnResponse> {
    if (this.timeoutError) return Promise.reject(this.timeoutError);
    return new Promise((resolve, reject) => {
      const isFirst = this.waiting.length === 0;
      this.waiting.push({ txn, resolve, reject });
      if (isFirst) this.clock.nextTurn(() => this.flush());
    });
  }

  private flush(): void {
    while (this.waiting.length > 0 && this.inFlight.length < MAX_BATCHES_IN_FLIGHT) {
      if (!this.call) {
        this.call = this.rpc.duplex(BatchService.commit);
        void this.read(this.call);
      }
      const batch = this.waiting.splice(0, this.nextBatchSize());
      this.inFlight.push(batch);
      this.call.send({ txns: batch.map(({ txn }) => txn) });
    }
    if (this.inFlight.length === 0) return;
    this.timeoutTimer ??= this.clock.after(this.timeout, () => {
      this.timeoutError = new TimeoutError(`no answer within ${this.timeout.ms / 1000} s`);
      this.rejectAll(this.timeoutError);
    });
  }

  private nextBatchSize(): number {
    let count = 0;
    let bytes = 0;
    for (const { txn } of this.waiting) {
      bytes += txn.success?.[0]?.requestPut?.value?.length ?? 0;
      count += 1;
      if (count === MAX_BATCH_TXNS || bytes >= MAX_BATCH_BYTES) break;
    }
    return count;
  }

  private async read(call: Call): Promise<void> {
    let failure: unknown = new RpcError(RpcCode.UNAVAILABLE, "it closed the connection");
    try {
      for await (const { outcomes } of call.responses) {
        this.inFlight.shift()?.forEach((pending, index) => settle(pending, outcomes[index]));
        this.clearTimeoutState();
        this.flush();
      }
    } catch (error) {
      failure = error;
    }
    this.call = undefined;
    this.rejectAll(failure);
    this.inFlight.length = 0;
    this.clearTimeoutState();
  }

  private clearTimeoutState(): void {
    this.timeoutTimer?.cancel();
    this.timeoutTimer = undefined;
    this.timeoutError = undefined;
  }

  private rejectAll(error: unknown): void {
    for (const pending of [...this.inFlight.flat(), ...this.waiting.splice(0)]) pending.reject(error);
  }
}

function settle(pending: Pending, outcome: TxnOutcomeInit | undefined): void {
  if (outcome?.response) return pending.resolve(outcome.response as TxnResponse);
  pending.reject(new RpcError(outcome?.errorCode ?? RpcCode.INTERNAL, outcome?.errorMessage ?? "no outcome"));
}
