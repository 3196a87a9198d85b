import type { ComponentDeps } from "#base/component-deps";
import { ObjectCache, type Index, type ObjectChange } from "#component/object-cache";
import { keyFor, sameJson, splitKey } from "#kube/meta";
import type { EndpointSlice, KubeObject, Service } from "#kube/types";
import { latencyHistogram } from "#telemetry/metrics";
import { indexByService, serviceKeyOf } from "../service-lookup.ts";
import { SyncQueue } from "./sync-queue.ts";
import { routesOf, type Protocol, type Route } from "./routes.ts";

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
  private readonly listeners: ((serviceKey: string) => void)[] = [];

  /** Objects that are already in the caches take effect at once. */
  constructor(
    live: ServiceCaches,
    delayMs: number,
    private readonly deps: ComponentDeps,
  ) {
    const queue = new SyncQueue<Update>(delayMs, (updates) => this.sync(updates), deps.clock);
    live.services.onChange((change) => {
      // A change to only a Service's annotations or status must not use up a sync.
      if (!sameJson(change.before?.spec, change.after?.spec))
        queue.add(updateOf(this.services, change, [change.key]));
    });
    live.slices.onChange((change) => {
      const owners = [change.before, change.after].map((slice) => slice && serviceKeyOf(slice));
      queue.add(updateOf(this.slices, change, owners));
    });
    queue.flush();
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

  onChange(listener: (serviceKey: string) => void): void {
    this.listeners.push(listener);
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
