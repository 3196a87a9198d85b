// Counts the TCP connections that the kernel routes. The proxy carries none of them, so it asks nft and conntrack.
import type { Registry } from "prom-client";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import { LOAD_IP, NODE_PORTS, nodeIpOwning } from "#protocol/names/network";
import { connectionMetrics } from "../traffic/connection-metrics.ts";
import { TABLE } from "./statements.ts";
import { CONNECTION_COUNTERS } from "./table-layout.ts";

/** The network namespace of a node, or of the control plane. A node that boots again is a new site. */
export interface CountedSite {
  readonly namespace: Pick<NetworkNamespace, "nft" | "conntrack">;
  readonly isControlPlane: boolean;
}

const LIST_OPEN_CONNECTIONS = ["--dump", "--proto", "tcp", "--state", "ESTABLISHED"];
const CONNECTION = /src=(\S+) dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)/g;

const isNodeAddress = (ip: string): boolean => nodeIpOwning(ip) === ip;
const isNodePort = (port: string): boolean =>
  Number(port) >= NODE_PORTS.first && Number(port) <= NODE_PORTS.last;

/** Counts the connections in conntrack's list for which this namespace, or `load` in it, chose a Service's endpoint. */
export function openConnectionsIn(listing: string, isControlPlane: boolean): number {
  return [...listing.matchAll(CONNECTION)].filter(
    ([, client, ip = "", port = "", toIp = "", toPort = ""]) => {
      if (ip === toIp && port === toPort) return isControlPlane && client === LOAD_IP;
      const isHostPort = isNodeAddress(ip) && !isNodePort(port);
      const isPassedToNode = isNodeAddress(toIp) && isNodePort(toPort);
      return !isHostPort && !isPassedToNode;
    },
  ).length;
}

async function read({ namespace, isControlPlane }: CountedSite): Promise<{ totals: number[]; open: number }> {
  const counters = await namespace.nft(`list counters table ${TABLE}`);
  return {
    totals: CONNECTION_COUNTERS.map((name) =>
      Number(new RegExp(`counter ${name} \\{\\s*packets (\\d+)`).exec(counters)?.[1] ?? 0),
    ),
    open: openConnectionsIn(await namespace.conntrack(LIST_OPEN_CONNECTIONS), isControlPlane),
  };
}

/** Gives a function that brings the metrics of connections up to date. Calls that overlap share one reading. */
export function connectionCounter(
  metrics: Registry,
  sites: () => readonly CountedSite[],
): () => Promise<void> {
  const { total, open } = connectionMetrics(metrics);
  const counted = new WeakMap<CountedSite, readonly number[]>();

  async function countAt(site: CountedSite): Promise<number> {
    // A node that has just died has no connections, and one that has just booted has no table.
    const reading = await read(site).catch(() => undefined);
    if (!reading) return 0;
    for (const [index, outcome] of CONNECTION_COUNTERS.entries())
      total.inc({ outcome }, Math.max(0, (reading.totals[index] ?? 0) - (counted.get(site)?.[index] ?? 0)));
    counted.set(site, reading.totals);
    return reading.open;
  }

  let running: Promise<void> | undefined;
  return () =>
    (running ??= Promise.all(sites().map(countAt))
      .then((counts) => open.set(counts.reduce((sum, count) => sum + count, 0)))
      .finally(() => (running = undefined)));
}
