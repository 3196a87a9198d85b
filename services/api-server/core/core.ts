import type { ComponentDeps } from "#base/component-deps";
import type { MetricsAdapter } from "../prometheus-adapter/adapter.ts";
import type { Registry } from "../registry/registry.ts";
import type { Store } from "../storage/store-client.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { Writer } from "../storage/writer.ts";
import { methodNotAllowed, noSuchPath } from "../errors/api-errors.ts";
import { quotaGate } from "../admission/plugins/resource-quota.ts";
import { Reads, type Computed } from "./reads.ts";
import type { Target } from "./request.ts";
import { ServicePortWriter, type PortSupply } from "./service-port-writer.ts";
import { Writes } from "./writes.ts";

/** The API, whichever transport a request came by. */
export interface Core {
  readonly registry: Registry;
  readonly cache: WatchCache;
  readonly reads: Reads;
  readonly writes: Writes;
  readonly adapter: MetricsAdapter;
}

export async function createCore(
  parts: Pick<Core, "registry" | "cache" | "adapter"> & {
    readonly store: Store;
    readonly ports: PortSupply;
    readonly computed: ReadonlyMap<string, Computed>;
  },
  deps: ComponentDeps,
): Promise<Core> {
  const { clock } = deps;
  const { registry, cache, store, computed, adapter, ports } = parts;
  const writer = new ServicePortWriter(new Writer(store, cache, quotaGate(cache, clock)), cache, ports, deps);
  await writer.restore();
  const writes = new Writes(writer, cache, clock, deps.random);
  return { registry, cache, adapter, writes, reads: new Reads(cache, computed) };
}

export type ApiVerb =
  "get" | "list" | "watch" | "create" | "update" | "patch" | "delete" | "deletecollection";

/** Refuses a verb that the target does not have, and a target that lacks what the verb needs. */
export function checkVerb(verb: ApiVerb, { resource, namespace, name, subresource }: Target): void {
  const served = subresource ? resource.subresources.find((each) => each.name === subresource) : resource;
  if (!served || (namespace && !resource.namespaced)) throw noSuchPath();
  const acrossNamespaces = resource.namespaced && !namespace;
  if (acrossNamespaces && name) throw noSuchPath();

  const isRead = verb === "list" || verb === "watch";
  const takesName = verb === "create" ? Boolean(subresource) : !isRead && verb !== "deletecollection";
  const fits = verb === "watch" || takesName === Boolean(name);
  if (!served.verbs.includes(verb) || !fits || (acrossNamespaces && !isRead)) throw methodNotAllowed();
}
