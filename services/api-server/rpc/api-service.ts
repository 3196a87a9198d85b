import { Batcher } from "#base/batcher";
import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import type { ApiService, ChangeChunkInit, ChangeInit, FeedScopeInit, ReplyInit, Request } from "#proto/api";
import { RpcCode, RpcError } from "#transport/rpc";
import type { Handlers, StreamCall } from "#transport/rpc-server";
import type { Core } from "../core/core.ts";
import { toJson, type Answer } from "../core/request.ts";
import { toApiError } from "../errors/api-errors.ts";
import type { RequestDelay } from "../request-delay.ts";
import { nodeOf, type Collection } from "../storage/collection.ts";
import type { RequestMetrics } from "../telemetry/request-metrics.ts";
import { chunksOf, toChange } from "./changes.ts";
import { inMessages } from "./replies.ts";
import { carryOut, verbOf, type Caller } from "./requests.ts";

/** Their groups have a dot. */
const CUSTOM_RESOURCE_ID = /^[^.]+\.[^.]+\./;
const CHUNK_BYTES = 2 ** 20;
/** Per connection. Past this we stop reading, and the client's requests wait on its side, not ahead of a Lease. */
const MAX_UNANSWERED_REQUESTS = 512;

export interface Serving {
  readonly core: Core;
  readonly incarnation: string;
}

/** A request for a feed does not name its component. */
async function authorizeFeed({ access }: Core, resourceId: string): Promise<void> {
  const user = await access.authenticate({ type: "component", name: "" });
  await access.authorize({ user, verb: "watch", resourceId, subresource: "", namespace: "", name: "" });
}

/** The components' API. Calls that come early wait for `serving`. */
export function apiService(
  serving: Promise<Serving>,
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
    const act = (): Promise<Answer | Buffer[]> => carryOut(core, request, caller, observed);
    const answer = await (delay.isActive ? delay.wait(signal).then(act) : act()).catch(
      (failure: unknown): Answer => {
        const error = toApiError(failure, log);
        return { code: error.code, json: toJson(error.toStatus()), revision: 0 };
      },
    );
    const { id } = request;
    const done = Array.isArray(answer)
      ? { id, code: 200, items: answer }
      : { id, code: answer.code, revision: answer.revision, body: answer.json };
    requestMetrics.end(observed, done.code);
    return done;
  }

  async function answerFeed(
    scope: FeedScopeInit | null,
    fresh: boolean,
    { send, signal }: StreamCall<ChangeChunkInit>,
    changesOf: (collection: Collection, node: string) => ChangeInit[],
  ): Promise<void> {
    const { core, incarnation } = await serving;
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
    const { revision } = core.cache;
    for (const changes of chunksOf(changesOf(core.cache.collection(id), scope?.node ?? ""), CHUNK_BYTES)) {
      if (!signal.aborted) await send({ incarnation, revision, changes });
    }
  }

  return {
    async call(batches, { send, signal }) {
      const { core } = await serving;
      let unanswered = 0;
      let onAnswered: (() => void) | undefined;
      const untilAtMost = async (count: number): Promise<void> => {
        while (unanswered > count) await new Promise<void>((resolve) => (onAnswered = resolve));
      };
      const sendReplies = async (replies: readonly ReplyInit[]): Promise<void> => {
        for (const some of inMessages(replies)) await send({ replies: some });
        unanswered -= replies.length;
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
