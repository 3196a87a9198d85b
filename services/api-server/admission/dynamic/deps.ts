import type { ComponentDeps } from "#base/component-deps";
import type { KubeObject } from "#kube/types";
import type { AccessControl } from "../../auth/access-control.ts";
import type { BackendEvents } from "../../backends/backend-events.ts";
import type { Backends } from "../../backends/backends.ts";
import type { Registry } from "../../registry/registry.ts";
import type { Collection } from "../../storage/collection.ts";
import type { WatchCache } from "../../storage/watch-cache.ts";

/** The dependencies of the plugins that users configure: webhooks and admission policies. */
export interface DynamicAdmissionDeps extends ComponentDeps {
  readonly cache: Pick<WatchCache, "collection">;
  readonly registry: Registry;
  readonly access: Pick<AccessControl, "decide">;
  readonly backends: Backends;
  /** The time of the last `up`, as a timestamp. */
  readonly clusterStartedAt?: string;
  readonly events: Pick<BackendEvents, "webhookFailed" | "webhookAnswered">;
}

/** Returns a function that lists a collection in the order of its names. It sorts again only after a change. */
export function sortedByName<T extends KubeObject>(collection: Collection): () => readonly T[] {
  let sorted: T[] | undefined;
  collection.watch(() => (sorted = undefined));
  return () =>
    (sorted ??= (collection.objects.list() as T[]).sort((a, b) =>
      a.metadata.name < b.metadata.name ? -1 : 1,
    ));
}
