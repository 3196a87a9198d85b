import type { ComponentDeps } from "#base/component-deps";
import { ObjectCache, type Index, type ObjectChange } from "#component/object-cache";
import { keyFor, sameJson, splitKey } from "#kube/meta";
import type { EndpointSlice, KubeObject, Service } from "#kube/types";
import { latencyHistogram } from "#telemetry/metrics";
import { indexByService, serviceKeyOf } from "../service-lookup.ts";
import { SyncQueue } from "./sync-queue.ts";
import { routedPartOf, routesOf, type Protocol, type Route } from "./routes.ts";

export interface ServiceCaches {
  readonly services: ObjectCache<Service>;
  readonly slices: ObjectCache<EndpointSlice>;
}

interface Update {
  readonly apply: () => void;
  readonly serviceKeys: readonly (string | undefined)[];
  readonly storedAtMs?: number;
}

/**
 * The routes that traffic follows now. Routes lag behind the API as kube-proxy's rules do, which is why a rollout
 * can drop requests.
 */
export class RoutingTable {
  private readonly services = new ObjectCache<Service>();
  private readonly slices = new ObjectCache<EndpointSlice>();
  private readonly slicesOf: Index<EndpointSlice> = indexByService(this.slices);
  private readonly byService = new Map<string, readonly Route[]>();
  private readonly listeners = new Set<(serviceKey: string) => void>();

  /** Objects that are already in the caches take effect at once. */
  constructor(
    live: ServiceCaches,
    delayMs: number,
    private readonly deps: ComponentDeps,
  ) {
    const queue = new SyncQueue<Update>(delayMs, (updates) => this.sync(updates), deps.clock);
    live.services.onChange((change) => {
      // A change that leaves the routes as they are, such as one of an annotation, must not use up a sync.
      const [before, after] = [change.before, change.after].map((each) => each && routedPartOf(each));
      if (!sameJson(before, after)) queue.add(updateOf(this.services, change, [change.key]));
    });
    live.slices.onChange((change) => {
      const owners = [change.before, change.after].map((slice) => slice && serviceKeyOf(slice));
      queue.add(updateOf(this.slices, change, owners));
    });
    queue.flush();
  }

  serviceKeys(): Iterable<string> {
    return this.byService.keys();
  }

  routes(serviceKey: string): readonly Route[] {
    return this.byService.get(serviceKey) ?? [];
  }

  route(serviceKey: string, port: number, protocol: Protocol): Route | undefined {
    return this.routes(serviceKey).find((route) => route.port === port && route.protocol === protocol);
  }

  /** The pods that some route leads to, as `namespace/name`. */
  routedPods(): string[] {
    return [...this.byService].flatMap(([key, routes]) =>
      routes.flatMap(({ backends }) => backends.map(({ pod }) => keyFor({ ...splitKey(key), name: pod }))),
    );
  }

  /** Returns the function that removes the listener. */
  onChange(listener: (serviceKey: string) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  private sync(updates: readonly Update[]): void {
    const { clock, metrics } = this.deps;
    const lag = latencyHistogram(
      metrics,
      "kubedrill_proxy_routing_lag_seconds",
      "Time from a change being stored to its taking effect on traffic.",
    );
    const nowMs = clock.now().epochMs;
    for (const { apply, storedAtMs } of updates) {
      apply();
      if (storedAtMs) lag.observe((nowMs - storedAtMs) / 1000);
    }
    for (const key of new Set(updates.flatMap(({ serviceKeys }) => serviceKeys))) {
      if (!key) continue;
      const service = this.services.get(key);
      if (service) this.byService.set(key, routesOf(service, this.slicesOf(key)));
      else this.byService.delete(key);
      for (const listener of this.listeners) listener(key);
    }
  }
}

function updateOf<T extends KubeObject>(
  cache: ObjectCache<T>,
  { key, after, storedAtMs }: ObjectChange<T>,
  serviceKeys: Update["serviceKeys"],
): Update {
  return { apply: () => (after ? cache.put(key, after) : cache.remove(key)), serviceKeys, storedAtMs };
}
