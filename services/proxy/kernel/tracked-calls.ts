// Finds who calls whom in the kernel's connection tracking. Nothing is read or kept until a report is asked for.
import type { Clock } from "#base/clock";
import { UserError } from "#base/errors";
import type { NetworkNamespace } from "#netfilter/network-namespace";
import { CallTally } from "#pod-network/call-tally";
import type { Call, CallReport } from "#protocol/messages/calls";
import { BALANCER_CIDR, podCidr, podGatewayIp } from "#protocol/names/network";

/** Each report runs conntrack once for each node. */
const MAX_NODES = 30;
const CONNECTION = /([A-Z_2]+) (src=(\S+) dst=(\S+) sport=\d+ dport=\d+) .*?src=(\S+)/g;

/** The network namespace of a node or, with no index, of the control plane. */
export interface TrackedSite {
  readonly namespace: Pick<NetworkNamespace, "conntrack">;
  readonly nodeIndex?: number;
}

interface Connection {
  readonly call: Call;
  /** As conntrack names it, such as `SYN_SENT`. */
  readonly state: string;
  /** The number of reports in a row in which it has been found. */
  readonly timesSeen: number;
}

/** A connection is listed where it starts: on its pod's node or, from the host, beside the control plane. */
async function listingOf({ namespace, nodeIndex }: TrackedSite): Promise<string> {
  const filter = nodeIndex === undefined ? ["--orig-dst", BALANCER_CIDR] : ["--orig-src", podCidr(nodeIndex)];
  return namespace.conntrack(["--dump", "--proto", "tcp", ...filter]);
}

/** Gives a function that reports the TCP connections since its last call. Calls that overlap share one report. */
export function trackedCalls(sites: () => readonly TrackedSite[], clock: Clock): () => Promise<CallReport> {
  const tally = new CallTally(clock);
  let known = new Map<string, Connection>();

  async function read(): Promise<CallReport> {
    const all = sites();
    if (all.length > MAX_NODES + 1)
      throw new UserError(`connections are counted only in clusters of up to ${MAX_NODES} real nodes`);
    const listings = await Promise.allSettled(all.map(listingOf));
    // A node that has just died cannot be read, and has no connections.
    const texts = listings.flatMap((listing) => (listing.status === "fulfilled" ? listing.value : []));
    if (texts.length === 0) throw new UserError("the kernel's connection tracking cannot be read");
    const probers = new Set(all.flatMap(({ nodeIndex }) => (nodeIndex ? podGatewayIp(nodeIndex) : [])));

    const found = new Map<string, Connection>();
    for (const [, state = "", id = "", from = "", to = "", reached] of texts
      .join("\n")
      .matchAll(CONNECTION)) {
      if (probers.has(from)) continue;
      const call = { from, to, podIp: reached };
      const timesSeen = (known.get(id)?.timesSeen ?? 0) + 1;
      if (timesSeen === 1) tally.addCall(call);
      // At first sight its answer may still be on the way. The kernel keeps it for minutes, so it is counted only once.
      if (timesSeen === 2 && state === "SYN_SENT") tally.addFailure(call, "timeout");
      found.set(id, { call, state, timesSeen });
    }
    const report = tally.take(
      [...found.values()].flatMap(({ call, state }) => (state === "ESTABLISHED" ? call : [])),
    );
    // Connections from before the counting began may have gone unanswered long ago.
    known =
      report.overMs > 0 ? found : new Map([...found].map(([id, each]) => [id, { ...each, timesSeen: 2 }]));
    return report;
  }

  let reading: Promise<CallReport> | undefined;
  return () => (reading ??= read().finally(() => (reading = undefined)));
}
