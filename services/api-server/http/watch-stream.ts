import type { ComponentDeps } from "#base/component-deps";
import { realSeconds } from "#base/time";
import { ApiError } from "#kube/api-error";
import { counter } from "#telemetry/metrics";
import type { Core } from "../core/core.ts";
import { toJson, type ListRequest } from "../core/request.ts";
import { itemAt } from "../core/views.ts";
import type { Watch, WatchEvent } from "../core/watch.ts";
import { andThen, forEachInOrder, type MaybePromise } from "../maybe-promise.ts";
import type { Presenter } from "./presentation.ts";
import { JSON_TYPE, type RestCall } from "./rest-call.ts";

/** How often a watcher gets a bookmark: often enough that an idle one's version stays ahead of compaction. */
const BOOKMARK_PERIOD = realSeconds(20);
const LINE_END = Buffer.from("}\n");

const lineParts = (type: string, json: Buffer): Buffer[] => [
  Buffer.from(`{"type":"${type}","object":`),
  json,
  LINE_END,
];

export const errorEvent = (error: ApiError): Buffer =>
  Buffer.concat(lineParts("ERROR", toJson(error.toStatus())));

export async function streamWatch(
  call: RestCall,
  request: ListRequest,
  presenter: Presenter,
  { reads, cache }: Core,
  { clock, log, metrics }: ComponentDeps,
): Promise<void> {
  const timeoutSeconds = call.integer("timeoutSeconds") ?? 0;
  let watch: Watch;
  try {
    watch = await reads.watch(request);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === 410)) throw error;
    // Clients look for this in the stream, not in the status line.
    return call.send(200, errorEvent(error));
  }

  const render = (event: WatchEvent): MaybePromise<Buffer> => {
    if (event.type !== "BOOKMARK")
      return andThen(itemAt(request, event.entry), (item) => presenter.one(item, clock.now()));
    const annotations = event.endsInitialEvents ? { "k8s.io/initial-events-end": "true" } : undefined;
    const metadata = { resourceVersion: String(event.revision), annotations };
    return presenter.bookmark(metadata, clock.now());
  };
  const wantsBookmarks = call.flag("allowWatchBookmarks");
  const bookmark = (): void => {
    const isAhead = Number(request.resourceVersion) > cache.revision;
    if (wantsBookmarks && !isAhead) watch.push({ type: "BOOKMARK", revision: cache.revision });
  };
  const bookmarks = wantsBookmarks ? clock.every(BOOKMARK_PERIOD, bookmark) : undefined;
  const timeOut = (): void => {
    bookmark();
    watch.end();
  };
  const timeout = timeoutSeconds > 0 ? clock.after(realSeconds(timeoutSeconds), timeOut) : undefined;
  const closed = call.closeSignal();
  closed.addEventListener("abort", () => watch.end());
  request.resource.custom?.retired.addEventListener("abort", () => watch.end(), { signal: closed });
  watch.onOverflow = () => {
    const resource = request.resource.id;
    log.warn({ resource }, "dropped a watcher that does not keep up");
    const help = "Watchers dropped because they did not keep up.";
    counter(metrics, "apiserver_terminated_watchers_total", help, ["resource"]).inc({ resource });
    call.response.destroy();
  };

  /** If an event cannot be rendered, those before it are still written. */
  const writeBatch = async (batch: readonly WatchEvent[]): Promise<void> => {
    const parts: Buffer[] = [];
    let changeCount = 0;
    try {
      await forEachInOrder(batch, (event) =>
        andThen(render(event), (json) => {
          parts.push(...lineParts(event.type, json));
          if (event.type !== "BOOKMARK") changeCount += 1;
        }),
      );
    } finally {
      if (parts.length > 0) await call.write(Buffer.concat(parts), closed, changeCount);
    }
  };

  try {
    if (closed.aborted) return;
    call.stream(JSON_TYPE);
    for await (const batch of watch) {
      await writeBatch(batch);
      if (closed.aborted) return;
    }
    call.response.end();
  } catch (error) {
    // A conversion webhook has failed.
    if (!(error instanceof ApiError)) throw error;
    call.response.end(errorEvent(error));
  } finally {
    watch.end();
    bookmarks?.cancel();
    timeout?.cancel();
  }
}
