import { Batcher } from "#base/batcher";
import type { Clock, Timer } from "#base/clock";
import { chunksWithin } from "#base/collections";
import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import { TransientMap } from "#base/transient-map";
import { ApiError } from "#kube/api-error";
import { ApiService, type Reply, type ReplyBatch, type RequestBatchInit, type RequestInit } from "#proto/api";
import type { Duplex, RpcClient } from "#transport/rpc-client";

/** With requests open and no reply to any for this long, the connection counts as dead. */
const SILENCE_TIMEOUT = realSeconds(8);
const MAX_OPEN_REQUESTS = 20_000;
const MAX_BATCH_REQUESTS = 256;
const MAX_BATCH_BYTES = 4 * 2 ** 20;

/** Builds the error for a lost connection. The request may or may not have been carried out. */
export const unavailable = (reason: string): ApiError =>
  new ApiError(503, "ServiceUnavailable", `cannot reach the API server: ${reason}`);

export interface RequestSender {
  /** Sends a request, which is the sender's from then on. */
  send(request: RequestInit): Promise<Reply>;
}

interface OpenRequest {
  resolve(reply: Reply): void;
  reject(error: ApiError): void;
  /** The items of a list's earlier replies. */
  earlierItems?: Uint8Array[];
}

const bodyBytes = ({ body }: RequestInit): number => body?.length ?? 0;

/** Sends the requests of one turn of the event loop in one gRPC message, at a tenth of the cost of a call for each. */
export class ApiStream implements RequestSender {
  private call: Duplex<RequestBatchInit, ReplyBatch> | undefined;
  private readonly batcher: Batcher<RequestInit>;
  private readonly open = new TransientMap<number, OpenRequest>();
  private watchdog: Timer | undefined;
  private lastId = 0;

  constructor(
    private readonly rpc: RpcClient,
    private readonly manager: string,
    private readonly clock: Clock,
  ) {
    this.batcher = new Batcher(clock, (batch) => this.flush(batch));
  }

  send(request: RequestInit): Promise<Reply> {
    if (this.open.size >= MAX_OPEN_REQUESTS) {
      return Promise.reject(
        new ApiError(429, "TooManyRequests", `${MAX_OPEN_REQUESTS} API requests are already open`),
      );
    }
    this.lastId = (this.lastId % 2 ** 31) + 1;
    const id = this.lastId;
    request.id = id;
    this.batcher.add(request);
    return new Promise((resolve, reject) => this.open.set(id, { resolve, reject }));
  }

  private flush(batch: RequestInit[]): void {
    if (!this.call) {
      this.call = this.rpc.duplex(ApiService.call, { waitForServer: true });
      void this.read(this.call);
    }
    while (batch.length > 0) {
      const next = batch.splice(0, MAX_BATCH_REQUESTS);
      for (const requests of chunksWithin(next, MAX_BATCH_BYTES, bodyBytes))
        this.call.send({ manager: this.manager, requests });
    }
    if (!this.watchdog) this.resetWatchdog();
  }

  private async read(call: Duplex<RequestBatchInit, ReplyBatch>): Promise<void> {
    let reason = "it closed the connection";
    try {
      for await (const { replies } of call.responses) {
        for (const reply of replies) this.receive(reply);
        this.resetWatchdog();
      }
    } catch (error) {
      reason = messageOf(error);
    }
    if (this.call === call) this.abandon(reason);
  }

  private receive(reply: Reply): void {
    const request = this.open.get(reply.id);
    if (!request) return;
    if (request.earlierItems) reply.items = request.earlierItems.concat(reply.items);
    if (reply.more) request.earlierItems = reply.items;
    else {
      this.open.delete(reply.id);
      request.resolve(reply);
    }
  }

  private resetWatchdog(): void {
    this.watchdog?.cancel();
    this.watchdog = undefined;
    if (this.open.size === 0) return;
    this.watchdog = this.clock.after(SILENCE_TIMEOUT, () => {
      this.abandon("it does not answer");
      this.rpc.reconnect();
    });
  }

  private abandon(reason: string): void {
    this.call?.cancel();
    this.call = undefined;
    this.batcher.clear();
    for (const request of this.open.values()) request.reject(unavailable(reason));
    this.open.clear();
    this.resetWatchdog();
  }
}
