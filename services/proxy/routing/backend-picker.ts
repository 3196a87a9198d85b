import { RecentMap } from "#base/recent-map";
import { addressOf, type Backend, type Route } from "./routes.ts";

/** The most session affinities to remember. Beyond that, the client that has been idle longest loses its own. */
const MAX_AFFINITIES = 100_000;

/**
 * Picks a backend for each new connection: at random, unless the client has a session affinity. See
 * pkg/proxy/iptables/proxier.go.
 */
export class BackendPicker {
  private readonly affinities = new RecentMap<{ readonly address: string; readonly atMs: number }>(
    MAX_AFFINITIES,
  );

  constructor(private readonly random: () => number) {}

  pick(route: Route, clientIp: string, nowMs: number): Backend | undefined {
    const { id, backends, byAddress, affinityMs } = route;
    const randomBackend = backends[Math.floor(this.random() * backends.length)];
    if (!randomBackend || affinityMs === undefined) return randomBackend;

    const key = `${id} ${clientIp}`;
    const last = this.affinities.get(key);
    const hasAffinity = last !== undefined && nowMs - last.atMs < affinityMs;
    const previous = hasAffinity ? byAddress.get(last.address) : undefined;
    const backend = previous ?? randomBackend;
    this.affinities.set(key, { address: addressOf(backend), atMs: nowMs });
    return backend;
  }
}
