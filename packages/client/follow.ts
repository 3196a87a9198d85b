import type { Clock } from "#kit/clock";
import { workloadMs } from "#kit/time";
import { ApiError } from "#kube/api-error";
import type { Resource } from "#kube/resources";
import type { KubeObject } from "#kube/types";
import type { HttpApi } from "./http-api.ts";

const RETRY_PERIOD = workloadMs(100);

/**
 * Reports every change to a resource until the signal aborts, across outages of the API server.
 * Resolves once it has reported what exists.
 */
export async function follow<T extends KubeObject>(
  api: HttpApi,
  resource: Resource<T>,
  onChange: (before: T | undefined, after: T | undefined) => void,
  { clock, signal }: { readonly clock: Clock; readonly signal: AbortSignal },
): Promise<void> {
  const known = new Map<string, T>();
  const set = (uid: string, after: T | undefined): void => {
    const before = known.get(uid);
    if (after) known.set(uid, after);
    else known.delete(uid);
    if (before?.metadata.resourceVersion !== after?.metadata.resourceVersion) onChange(before, after);
  };
  const relist = async (): Promise<string> => {
    const { items, metadata } = await api.listing(resource);
    const present = new Set(items.map((item) => item.metadata.uid));
    for (const uid of [...known.keys()]) if (!present.has(uid)) set(uid, undefined);
    for (const item of items) set(item.metadata.uid, item);
    return metadata.resourceVersion;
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
