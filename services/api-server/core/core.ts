import type { ComponentDeps } from "#base/component-deps";
import { AdmissionChain } from "../admission/chain.ts";
import type { AdmissionPlugin } from "../admission/plugin.ts";
import type { Capabilities } from "#protocol/settings/isolation";
import type { RemoteApis } from "../aggregation/remote-apis.ts";
import type { AccessControl } from "../auth/access-control.ts";
import type { ResourceAttributes } from "../auth/authorizers.ts";
import type { UserInfo } from "../auth/user.ts";
import type { CelEngine } from "../cel-engine.ts";
import { methodNotAllowed, noSuchPath } from "../errors/api-errors.ts";
import type { Registry } from "../registry/registry.ts";
import type { Store } from "../storage/store-client.ts";
import type { WatchCache } from "../storage/watch-cache.ts";
import { Writer } from "../storage/writer.ts";
import { Aggregator, type AggregatedApi } from "./aggregator.ts";
import { componentStatuses } from "./component-statuses.ts";
import { Reads, type ListComputed } from "./reads.ts";
import type { Review, Target } from "./request.ts";
import { ServicePortWriter, type LoopbackPortDeps } from "./service-port-writer.ts";
import { Writes } from "./writes.ts";

/** The Kubernetes API, independent of the transport that a request came by. */
export interface Core {
  readonly access: AccessControl;
  readonly registry: Registry;
  readonly cache: WatchCache;
  readonly reads: Reads;
  readonly writes: Writes;
  /** Writes that pass no admission, for what Kubernetes stores before a user could configure any. */
  readonly systemWrites: Writes;
  readonly aggregator: Aggregator;
  readonly remoteApis: RemoteApis;
}

export interface CoreParts {
  readonly access: AccessControl;
  readonly registry: Registry;
  readonly remoteApis: RemoteApis;
  readonly loadCel: () => CelEngine;
  readonly admissionPlugins: readonly AdmissionPlugin[];
  readonly reviews: ReadonlyMap<string, Review>;
  readonly aggregatedApis: readonly AggregatedApi[];
  readonly store: Store;
  readonly cache: WatchCache;
  readonly ports: LoopbackPortDeps;
  readonly capabilities: Capabilities;
}

export async function createCore(parts: CoreParts, deps: ComponentDeps): Promise<Core> {
  const {
    access,
    registry,
    remoteApis,
    loadCel,
    admissionPlugins,
    aggregatedApis,
    store,
    cache,
    ports,
    capabilities,
  } = parts;
  const { clock, random } = deps;
  const computed = new Map<string, ListComputed>([
    ["componentstatuses", () => componentStatuses(cache, clock)],
  ]);
  for (const { schema, list } of aggregatedApis.flatMap((api) => api.resources ?? [])) {
    computed.set(registry.add(schema).id, list);
  }

  const admission = new AdmissionChain(admissionPlugins);
  const writer = new ServicePortWriter(new Writer(store, cache, admission.commitChecks), cache, ports, deps);
  await writer.restore();
  return {
    access,
    registry,
    cache,
    reads: new Reads(cache, computed),
    writes: new Writes({ writer, cache, admission, capabilities, clock, random, loadCel }, parts.reviews),
    systemWrites: new Writes({
      writer,
      cache,
      admission: new AdmissionChain([]),
      capabilities,
      clock,
      random,
      loadCel,
    }),
    aggregator: new Aggregator(
      aggregatedApis.flatMap((api) => api.groups ?? []),
      remoteApis,
    ),
    remoteApis,
  };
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

/** Describes a request for a resource to the authorizers. */
export const resourceAttributes = (
  user: UserInfo,
  verb: ApiVerb,
  { resource, subresource, namespace, name }: Target,
): ResourceAttributes => ({
  user,
  verb,
  group: resource.group,
  resource: resource.plural,
  subresource,
  namespace,
  name,
});
