import { ApiError } from "#kube/api-error";
import { keyFor } from "#kube/meta";
import type { KubeObject } from "#kube/types";
import { badRequest, expired, invalidOptions, notFound } from "../errors/api-errors.ts";
import { storedFormOf } from "../registry/registry.ts";
import type { Collection } from "../storage/collection.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { listOptionErrors, watchOptionErrors } from "./list-options.ts";
import { decodeCursor, listPageOf } from "./pagination.ts";
import {
  toJson,
  type Item,
  type ListRequest,
  type ListPage,
  type ReadRequest,
  type Target,
} from "./request.ts";
import { selectionOf, type Selection } from "./selection.ts";
import { eventFor, Watch, type WatchEvent } from "./watch.ts";

/**
 * Lists a resource that is computed on request, not stored. It may leave out objects that do not match the selection.
 */
export type ListComputed = (selection: Selection) => KubeObject[] | Promise<KubeObject[]>;

function parseRevision(resourceVersion = ""): number {
  if (/^\d{0,15}$/.test(resourceVersion)) return Number(resourceVersion);
  throw badRequest(`invalid resource version: ${JSON.stringify(resourceVersion)} is not a whole number`);
}

function checkListOptions(request: ListRequest, watching: boolean): void {
  const errors = [...(watching ? watchOptionErrors : listOptionErrors)(request)];
  if (errors.length > 0) throw invalidOptions("ListOptions", ...errors);
  if (request.continueToken && parseRevision(request.resourceVersion) > 0) {
    throw badRequest("specifying resource version is not allowed when using continue");
  }
}

/** Get, list and watch, for every kind. Objects are returned in their stored form. */
export class Reads {
  constructor(
    private readonly cache: WatchCache,
    private readonly computed: ReadonlyMap<string, ListComputed>,
  ) {}

  async get(request: ReadRequest): Promise<Item> {
    const { resource, name } = request;
    const item = this.computed.has(resource.id)
      ? (await this.list(request)).items[0]
      : (await this.collectionAsOf(request, request.resourceVersion)).get(keyFor(request));
    if (!item) throw notFound(resource, name);
    return item;
  }

  async list(request: ListRequest): Promise<ListPage> {
    checkListOptions(request, false);
    const { resource, resourceVersion, resourceVersionMatch, continueToken, limit = 0 } = request;
    const selection = selectionOf(request);
    const computed = (await this.computed.get(resource.id)?.(selection))?.filter(selection.matches);
    if (computed)
      return { items: computed.map((object) => ({ object, json: toJson(object) })), metadata: {} };

    if (continueToken) {
      const cursor = decodeCursor(continueToken);
      return listPageOf(
        await this.collectionAsOf(request, String(cursor.revision)),
        selection,
        cursor,
        limit,
      );
    }
    const collection = await this.collectionAsOf(request, resourceVersion);
    const revision = resourceVersionMatch === "Exact" ? parseRevision(resourceVersion) : this.cache.revision;
    return listPageOf(collection, selection, { revision, after: "" }, limit);
  }

  /** Starts a watch. Throws a 410 if the changes after its resourceVersion have been compacted. */
  async watch(request: ListRequest): Promise<Watch> {
    checkListOptions(request, true);
    const selection = selectionOf(request);
    const from = parseRevision(request.resourceVersion);
    const { sendInitialEvents = from === 0 } = request;

    if (!sendInitialEvents && from > 0) {
      const collection = this.collectionOf(request);
      const { historyStart } = collection;
      if (from < historyStart) throw expired(`too old resource version: ${from} (${historyStart})`);
      const missed = collection.changesAfter(from).flatMap((change) => eventFor(change, selection) ?? []);
      return new Watch(collection, selection, from, missed);
    }
    const collection = await this.collectionAsOf(request, request.resourceVersion);
    const { revision } = this.cache;
    const present = sendInitialEvents ? collection.snapshot(selection.scope, revision) : [];
    const first = present
      .filter(({ object }) => selection.matches(object))
      .map((entry): WatchEvent => ({ type: "ADDED", entry }));
    if (request.sendInitialEvents) first.push({ type: "BOOKMARK", revision, endsInitialEvents: true });
    return new Watch(collection, selection, revision, first);
  }

  private collectionOf({ resource }: Target): Collection {
    return this.cache.collection(storedFormOf(resource).id);
  }

  /** Returns the collection once it is at least as new as that version, or as the store if no version is given. */
  private async collectionAsOf(target: Target, resourceVersion: string | undefined): Promise<Collection> {
    const wanted = parseRevision(resourceVersion);
    if (!resourceVersion || wanted > this.cache.revision) await this.cache.refresh();
    if (wanted > this.cache.revision) {
      const message = `Timeout: Too large resource version: ${wanted}, current: ${this.cache.revision}`;
      const causes = [{ reason: "ResourceVersionTooLarge", message: "Too large resource version" }];
      throw new ApiError(504, "Timeout", message, { causes, retryAfterSeconds: 1 });
    }
    return this.collectionOf(target);
  }
}
