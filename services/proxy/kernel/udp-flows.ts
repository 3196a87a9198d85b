// A UDP flow has no end, so the kernel would keep sending it to a pod that has left for as long as the client sends.
// Upstream: pkg/proxy/conntrack/cleanup.go.
import { addressOf } from "#pod-network/backend-picker";
import type { FrontendChange } from "./ruleset.ts";

/** For each UDP frontend to check, as `ip:port`, the addresses on which its flows may stay. */
export type FlowChecks = Map<string, readonly string[]>;

export const LIST_UDP_FLOWS = ["--dump", "--proto", "udp"];

/** Adds the frontends that are new, since a flow may have begun with no rule, and those that have lost an endpoint. */
export function addFlowChecks(checks: FlowChecks, changes: readonly FrontendChange[]): void {
  for (const change of changes) {
    const [from, to] = [change.from, change.to].map((each) => (each?.scope === "all" ? each : undefined));
    const frontend = to ?? from;
    if (frontend?.protocol !== "UDP") continue;
    const kept = new Set(to?.keepsFlowsOn);
    const hasLost = from?.keepsFlowsOn?.some((address) => !kept.has(address));
    if (!from || hasLost || checks.has(addressOf(frontend))) checks.set(addressOf(frontend), [...kept]);
  }
}

const FLOW = /dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+)/g;

/** Reads conntrack's list of flows, and returns its flags for each group of flows that must be deleted. */
export function staleFlowFilters(listing: string, checks: FlowChecks): string[][] {
  const filters = new Map<string, string[]>();
  for (const [, ip = "", port = "", podIp = "", podPort = ""] of listing.matchAll(FLOW)) {
    if (checks.get(`${ip}:${port}`)?.includes(`${podIp}:${podPort}`) !== false) continue;
    const filter = ["--proto", "udp", "--orig-dst", ip, "--orig-port-dst", port];
    filter.push("--reply-src", podIp, "--reply-port-src", podPort);
    filters.set(filter.join(" "), filter);
  }
  return [...filters.values()];
}
