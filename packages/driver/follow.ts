import type { Clock } from "#base/clock";
import { realMs } from "#base/time";
import { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { KubeApi } from "./kube-api.ts";

const RETRY_PERIOD = realMs(100);
const PAGE_SIZE = "2000";

interface Tools {
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

/**
 * Reports every change to a resource until the signal aborts, across outages of the API server.
 * Resolves once it has reported what exists.
 */
export const follow = <T extends KubeObject>(
  api: KubeApi,
  resource: Resource<T>,
  onChange: (before: T | undefined, after: T | undefined) => void,
  tools: Tools,
): Promise<void> => followPart(api, resource, (object) => object, onChange, tools);

/** The same, holding only a part of each object in memory. */
export async function followPart<T extends KubeObject, P>(
  api: KubeApi,
  resource: Resource<T>,
  partOf: (object: T) => P,
  onChange: (before: P | undefined, after: P | undefined) => void,
  { clock, signal }: Tools,
): Promise<void> {
  const known = new Map<string, { version: string; part: P }>();
  const set = (uid: string, object: T | undefined): void => {
    const before = known.get(uid);
    if (before?.version === object?.metadata.resourceVersion) return;
    const after = object && { version: object.metadata.resourceVersion, part: partOf(object) };
    if (after) known.set(uid, after);
    else known.delete(uid);
    onChange(before?.part, after?.part);
  };
  const relist = async (): Promise<string> => {
    const absent = new Set(known.keys());
    for (let next = ""; ;) {
      const { items, metadata } = await api.listing(resource, undefined, signal, {
        limit: PAGE_SIZE,
        continue: next,
      });
      for (const item of items) absent.delete(item.metadata.uid);
      // What is gone goes before a namesake comes, as far as one page can tell.
      if (!metadata.continue) for (const uid of absent) set(uid, undefined);
      for (const item of items) set(item.metadata.uid, item);
      if (!metadata.continue) return metadata.resourceVersion;
      next = metadata.continue;
    }
  };

  let version: string | undefined = await relist();
  void (async () => {
    while (!signal.aborted) {
      try {
        version ??= await relist();
        for await (const { type, object } of api.watch(resource, version, signal)) {
          set(object.metadata.uid, object);
          if (type === "DELETED") set(object.metadata.uid, undefined);
          version = object.metadata.resourceVersion;
        }
      } catch (error) {
        if (error instanceof ApiError && error.code === 410) version = undefined;
      }
      await clock.sleep(RETRY_PERIOD, signal).catch(() => {});
    }
  })();
}
