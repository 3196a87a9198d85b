import { RecentMap } from "#base/recent-map";
import type { PodEndpoint } from "./pod-network.ts";

/** The most session affinities to remember. Beyond that, the client that has been idle longest loses its own. */
const MAX_AFFINITIES = 100_000;

export const addressOf = ({ ip, port }: Pick<PodEndpoint, "ip" | "port">): string => `${ip}:${port}`;

/** The backends of one port of a Service. */
export interface BackendChoice<Backend> {
  /** An identifier that stays the same for as long as the Service has this port. */
  readonly id: string;
  readonly affinityMs?: number;
  /** The backends, by `ip:port`. */
  readonly byAddress: ReadonlyMap<string, Backend>;
  readonly backends: readonly Backend[];
}

/**
 * Picks a backend for each new connection: at random, unless the client has a session affinity.
 * Upstream: pkg/proxy/nftables/proxier.go.
 */
export class BackendPicker {
  private readonly affinities = new RecentMap<{ readonly address: string; readonly atMs: number }>(
    MAX_AFFINITIES,
  );

  constructor(private readonly random: () => number) {}

  pick<Backend extends PodEndpoint>(
    { id, backends, byAddress, affinityMs }: BackendChoice<Backend>,
    clientIp: string,
    nowMs: number,
  ): Backend | undefined {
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
