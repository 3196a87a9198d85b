import { RecentMap } from "#base/recent-map";
import { addressOf, type Backend, type Route } from "./routes.ts";

/** Beyond this many, the client that has been quiet longest loses its affinity. */
const MAX_AFFINITIES = 100_000;

/** Picks a backend for each new connection: at random, as iptables does, unless the client has an affinity. */
export class BackendPicker {
  private readonly affinities = new RecentMap<{ readonly address: string; readonly atMs: number }>(
    MAX_AFFINITIES,
  );

  constructor(private readonly random: () => number) {}

  pick(route: Route, clientIp: string, nowMs: number): Backend | undefined {
    const { id, backends, byAddress, affinityMs } = route;
    const any = backends[Math.floor(this.random() * backends.length)];
    if (!any || affinityMs === undefined) return any;

    const key = `${id} ${clientIp}`;
    const last = this.affinities.get(key);
    const backend = (last && nowMs - last.atMs < affinityMs ? byAddress.get(last.address) : undefined) ?? any;
    this.affinities.set(key, { address: addressOf(backend), atMs: nowMs });
    return backend;
  }
}
