import { Batcher } from "#base/batcher";
import type { Timer } from "#base/clock";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realSeconds } from "#base/time";
import type { ApiService, ChangeChunkInit, ChangeInit, FeedScopeInit, ReplyInit, Request } from "#proto/api";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Handlers, StreamCall } from "#transport/rpc-server";
import type { Core } from "../core/core.ts";
import { toJson, type ApiResponse } from "../core/request.ts";
import { toApiError } from "../errors/api-errors.ts";
import type { RequestDelay } from "../request-delay.ts";
import { nodeOf, type Collection } from "../storage/collection.ts";
import type { RequestMetrics } from "../telemetry/request-metrics.ts";
import { chunksOf, toChange } from "./changes.ts";
import type { Feed } from "./feed.ts";
import { inMessages } from "./replies.ts";
import { handleRequest, verbOf, type Caller } from "./requests.ts";

/** Matches the id of a custom resource, whose group has a dot. */
const CUSTOM_RESOURCE_ID = /^[^.]+\.[^.]+\./;
const CHUNK_BYTES = 2 ** 20;
/**
 * The most unanswered requests on a connection. Past this the server stops reading, so that they queue in the client
 * and not ahead of a Lease renewal.
 */
const MAX_UNANSWERED_REQUESTS = 512;
/** A request may wait half a minute for a webhook, and a client takes a much shorter silence for a dead server. */
const KEEP_ALIVE_PERIOD = realSeconds(3);

export interface ApiBackend {
  readonly core: Core;
  readonly feed: Pick<Feed, "incarnation" | "follow">;
}

/** Authorizes a request for a feed, which does not name its component. */
async function authorizeFeed({ access }: Core, resourceId: string): Promise<void> {
  const user = await access.authenticate({ type: "component", name: "" });
  const [resource = "", group = ""] = resourceId.split(/\.(.*)/);
  await access.authorize({ user, verb: "watch", group, resource, subresource: "", namespace: "", name: "" });
}

function replyTo(
  { id, withoutResult }: Request,
  answer: ApiResponse | Buffer[],
): ReplyInit & { code: number } {
  if (Array.isArray(answer)) return { id, code: 200, items: answer };
  const { code, revision, json, key } = answer;
  return withoutResult && code < 400 ? { id, code, revision } : { id, code, revision, body: json, key };
}

/** Returns the handlers of the components' gRPC API. Calls that come early wait for `backend`. */
export function apiService(
  backend: Promise<ApiBackend>,
  requestMetrics: RequestMetrics,
  delay: RequestDelay,
  { clock, log }: ComponentDeps,
): Handlers<typeof ApiService> {
  async function reply(
    core: Core,
    request: Request,
    caller: Caller,
    signal: AbortSignal,
  ): Promise<ReplyInit> {
    const observed = requestMetrics.begin();
    observed.verb = verbOf(request) ?? observed.verb;
    const act = (): Promise<ApiResponse | Buffer[]> => handleRequest(core, request, caller, observed);
    const answer = await (delay.isActive ? delay.wait(signal).then(act) : act()).catch(
      (failure: unknown): ApiResponse => {
        const error = toApiError(failure, log);
        return { code: error.code, json: toJson(error.toStatus()), revision: 0 };
      },
    );
    const done = replyTo(request, answer);
    requestMetrics.end(observed, done.code);
    return done;
  }

  async function answerFeed(
    scope: FeedScopeInit | null,
    fresh: boolean,
    { send, signal }: StreamCall<ChangeChunkInit>,
    changesOf: (collection: Collection, node: string) => ChangeInit[],
  ): Promise<void> {
    const { core, feed } = await backend;
    if (delay.isActive) await delay.wait(signal).catch(() => {});
    if (signal.aborted) return;
    const id = scope?.resource ?? "";
    await authorizeFeed(core, id);
    const resource = core.registry.byId(id);
    // A custom resource may be followed before it is defined, and after: it has no objects then.
    if (resource ? !resource.verbs.includes("watch") || resource.converted : !CUSTOM_RESOURCE_ID.test(id)) {
      throw new RpcError(RpcCode.NOT_FOUND, `there is no feed of ${scope?.resource}`);
    }
    try {
      if (fresh) await core.cache.refresh();
    } catch (error) {
      throw new RpcError(RpcCode.UNAVAILABLE, messageOf(error));
    }
    feed.follow(id, scope?.node);
    const { incarnation } = feed;
    const { revision } = core.cache;
    for (const changes of chunksOf(changesOf(core.cache.collection(id), scope?.node ?? ""), CHUNK_BYTES)) {
      if (!signal.aborted) await send({ incarnation, revision, changes });
    }
  }

  return {
    async call(batches, { send, signal }) {
      const { core } = await backend;
      let unanswered = 0;
      let onAnswered: (() => void) | undefined;
      let keepAlive: Timer | undefined;
      const sendKeepAlive = (): void => {
        if (!delay.isActive && !signal.aborted) void send({ replies: [] });
      };
      const untilAtMost = async (count: number): Promise<void> => {
        while (unanswered > count) await new Promise<void>((resolve) => (onAnswered = resolve));
      };
      const sendReplies = async (replies: readonly ReplyInit[]): Promise<void> => {
        for (const some of inMessages(replies)) await send({ replies: some });
        unanswered -= replies.length;
        if (unanswered === 0) {
          keepAlive?.cancel();
          keepAlive = undefined;
        }
        onAnswered?.();
      };
      const finished = new Batcher<ReplyInit>(clock, (replies) => void sendReplies(replies));
      const finish = (done: ReplyInit): void => finished.add(done);

      for await (const { requests, manager } of batches) {
        const user = await core.access.authenticate({ type: "component", name: manager });
        const caller = { user, fieldManager: manager };
        // A client that has given up has been told that these failed.
        if (signal.aborted) return;
        unanswered += requests.length;
        if (unanswered > 0) keepAlive ??= clock.every(KEEP_ALIVE_PERIOD, sendKeepAlive);
        for (const request of requests) void reply(core, request, caller, signal).then(finish);
        // Requests that waited to be read would be delayed twice. The client's own limit bounds them.
        if (!delay.isActive) await untilAtMost(MAX_UNANSWERED_REQUESTS);
      }
      await untilAtMost(0);
    },

    snapshot: (scope, call) =>
      answerFeed(scope, true, call, (collection, node) =>
        collection.current({ node }).map(({ revision, key, json }) => ({ revision, key, object: json })),
      ),

    replay: ({ scope, afterRevision, fresh }, call) =>
      answerFeed(scope ?? null, fresh, call, (collection, node) => {
        if (afterRevision < collection.historyStart) {
          throw new RpcError(
            RpcCode.OUT_OF_RANGE,
            `the changes after revision ${afterRevision} are forgotten`,
          );
        }
        const changes = collection.changesAfter(afterRevision);
        return changes.filter(({ entry }) => !node || nodeOf(entry.object) === node).map(toChange);
      }),
  };
}
