import {
  ApiService,
  Verb,
  type Reply,
  type ReplyBatch,
  type RequestBatchInit,
  type RequestInit,
} from "#proto/api";
import { events, leases } from "#kube/resources";
import { ApiError } from "#kube/api-error";
import type { Bus } from "#transport/bus";
import type { Duplex, RpcClient } from "#transport/rpc-client";
import type { StartService } from "./component.ts";
import { MessageQueue } from "#transport/message-queue";

type ApiCall = Duplex<RequestBatchInit, ReplyBatch>;

/** An API request that has left a component, and has not reached the server. */
export interface InterceptedRequest {
  readonly request: RequestInit;
  readonly isWrite: boolean;
  readonly send: () => void;
  /** Answers with an internal error. The server never sees the request. */
  readonly fail: (message: string) => void;
}

/** Leader election and events always pass: holding them would only depose the leader, or delay a record. */
const NEVER_INTERCEPTED: readonly (string | undefined)[] = [leases.id, events.id];

function failureOf({ id = 0 }: RequestInit, message: string): Reply {
  const error = new ApiError(500, "InternalError", message);
  const body = Buffer.from(JSON.stringify(error.toStatus()));
  return { id, code: error.code, body, revision: 0, items: [], more: false, key: "" };
}

/**
 * Stands between one group of components and the API server, so that a test can choose when each request is sent,
 * whether it fails, and how far each informer lags. Pass `wrap` as the group's `override`.
 */
export class Interceptor {
  /** Decides what becomes of each request. It may keep the request, and send it later or never. */
  onRequest: (intercepted: InterceptedRequest) => void = ({ send }) => send();
  /** The deliveries that wait, by subject. Undefined while messages pass at once. */
  private heldFeeds: Map<string, (() => void)[]> | undefined;

  readonly wrap =
    (start: StartService): StartService =>
    (deps, process) => {
      const connect: typeof deps.rpc.connect = (...args) => this.wrapClient(deps.rpc.connect(...args));
      const bus = this.wrapBus(deps.bus, process.state.run);
      return start({ ...deps, rpc: { ...deps.rpc, connect }, bus }, process);
    };

  /** The subjects of the feeds that have messages waiting. */
  get laggingFeeds(): string[] {
    return [...(this.heldFeeds?.keys() ?? [])];
  }

  /** Holds every feed's messages from now on. As time passes, an informer notices and asks the server instead. */
  holdFeeds(): void {
    this.heldFeeds ??= new Map();
  }

  /** Delivers the oldest messages that wait on one feed. */
  deliver(subject: string, count = Infinity): void {
    const waiting = this.heldFeeds?.get(subject) ?? [];
    for (const deliver of waiting.splice(0, count)) deliver();
    if (waiting.length === 0) this.heldFeeds?.delete(subject);
  }

  /** Delivers all that waits, and holds no more. */
  releaseFeeds(): void {
    for (const subject of this.laggingFeeds) this.deliver(subject);
    this.heldFeeds = undefined;
  }

  private wrapBus(bus: Bus, runInProcess: (callback: () => void) => void): Bus {
    const subscribe: Bus["subscribe"] = (subject, listener) =>
      bus.subscribe(subject, (payload) => {
        if (!this.heldFeeds || !subject.startsWith("feed.")) return listener(payload);
        const waiting = this.heldFeeds.get(subject) ?? [];
        waiting.push(() => runInProcess(() => listener(payload)));
        this.heldFeeds.set(subject, waiting);
      });
    return { ...bus, subscribe };
  }

  private wrapClient(client: RpcClient): RpcClient {
    return {
      call: (...args) => client.call(...args),
      stream: (...args) => client.stream(...args),
      duplex: (method, options) => {
        if (!Object.is(method, ApiService.call)) return client.duplex(method, options);
        return this.wrapCall(client.duplex(ApiService.call, options)) as never;
      },
      reconnect: () => client.reconnect(),
      close: () => client.close(),
    };
  }

  private wrapCall(call: ApiCall): ApiCall {
    const responses = new MessageQueue<ReplyBatch>();
    const forwardResponses = async (): Promise<void> => {
      for await (const batch of call.responses) responses.push(batch);
    };
    forwardResponses().then(
      () => responses.end(),
      (error: Error) => responses.end(error),
    );

    const sendBatch = ({ manager, requests = [] }: RequestBatchInit): void => {
      for (const request of requests) {
        const send = (): void => call.send({ manager, requests: [request] });
        const fail = (message: string): void => responses.push({ replies: [failureOf(request, message)] });
        const isWrite = request.verb !== Verb.GET && request.verb !== Verb.LIST;
        if (NEVER_INTERCEPTED.includes(request.resource)) send();
        else this.onRequest({ request, isWrite, send, fail });
      }
    };
    return {
      send: sendBatch,
      write: (batch) => Promise.resolve(sendBatch(batch)),
      responses: responses.read(() => call.cancel()),
      cancel: () => call.cancel(),
    };
  }
}
