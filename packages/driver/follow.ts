import type { Clock } from "#base/clock";
import { realMs } from "#base/time";
import { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { KubeApi } from "./kube-api.ts";

const RETRY_PERIOD = realMs(100);
const PAGE_SIZE = "2000";

interface FollowOptions {
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

/**
 * Lists and watches a resource until the signal aborts, across outages of the API server, as a reflector does
 * (staging/src/k8s.io/client-go/tools/cache/reflector.go). Resolves once it has reported the objects that exist.
 */
export const follow = <T extends KubeObject>(
  api: KubeApi,
  resource: Resource<T>,
  onChange: (before: T | undefined, after: T | undefined) => void,
  options: FollowOptions,
): Promise<void> => followPart(api, resource, (object) => object, onChange, options);

/** Like `follow`, but keeps only a part of each object in memory. */
export async function followPart<T extends KubeObject, P>(
  api: KubeApi,
  resource: Resource<T>,
  partOf: (object: T) => P,
  onChange: (before: P | undefined, after: P | undefined) => void,
  { clock, signal }: FollowOptions,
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
      // A deletion is reported before a new object of the same name, if both are found on the last page.
      if (!metadata.continue) for (const uid of absent) set(uid, undefined);
      for (const item of items) set(item.metadata.uid, item);
      if (!metadata.continue) return metadata.resourceVersion;
      next = metadata.continue;
    }
  };

  let version: string | undefined = await relist();
  const watchUntilAborted = async (): Promise<void> => {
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
  };
  void watchUntilAborted();
}
