import { messageOf } from "#base/errors";
import { NetworkNamespace, replaceTable } from "#netfilter/network-namespace";
import type { NetfilterTools } from "#protocol/settings/cluster-config";
import { findProgram } from "#toolbox/programs";
import { findTool, provideTool } from "#toolbox/provide";
import { trialOf } from "./passed-trials.ts";

/** Uses each feature of the kernel that Services need, which also loads their modules. */
const TRIAL = replaceTable(
  "trial",
  `map endpoints { type ipv4_addr . inet_proto . inet_service . mark : ipv4_addr . inet_service; }
  set clients { type ipv4_addr; flags dynamic,timeout; timeout 1s; }
  counter routed { }
  chain prerouting {
    type nat hook prerouting priority -100
    ct mark set numgen random mod 2 offset 1 update @clients { ip saddr } counter name "routed"
    meta l4proto { 6, 17 } dnat ip to ip daddr . meta l4proto . th dport . ct mark map @endpoints
    reject
  }
  chain postrouting { type nat hook postrouting priority 100; ct status dnat snat to 10.0.0.1; }`,
);

/** Provides nft and conntrack, and tries them in a namespace. The error says why the kernel cannot route Services. */
export async function provideNetfilter(remark: (text: string) => void): Promise<NetfilterTools> {
  const provide = (name: keyof NetfilterTools): Promise<string> =>
    provideTool(name, { onFetch: () => remark(`Fetching ${name}, this once.`) });
  const [nft, conntrack] = await Promise.all([provide("nft"), provide("conntrack")]);
  const memory = trialOf([nft, conntrack, findProgram("unshare")], TRIAL);
  if (memory.hasPassed()) return { nft, conntrack };
  try {
    const namespace = new NetworkNamespace({ nft, conntrack }, ["unshare", "-Urn"]);
    await Promise.all([namespace.nft(TRIAL), namespace.conntrack(["--dump"])]);
  } catch (error) {
    throw new Error(
      `a trial of nftables failed (${messageOf(error)}); it needs nft 1.0, and nf_tables, NAT and nf_conntrack_netlink in the kernel.`,
      { cause: error },
    );
  }
  memory.notePass();
  return { nft, conntrack };
}

const isAtHand = (name: keyof NetfilterTools): Promise<boolean> => findTool(name).then(Boolean, () => false);

/**
 * Decides, once for a cluster, whether it has kernel rules. If it cannot, the user is told why. The trial runs while
 * `hasNetwork` is being found out, so that it adds nothing to the start; a download waits for the answer.
 */
export async function chooseNetfilter(
  hasNetwork: Promise<boolean>,
  remark: (text: string) => void,
): Promise<NetfilterTools | undefined> {
  const hasTools = (await isAtHand("nft")) && (await isAtHand("conntrack"));
  if (!hasTools && !(await hasNetwork)) return undefined;
  try {
    const tools = await provideNetfilter(remark);
    return (await hasNetwork) ? tools : undefined;
  } catch (error) {
    if (await hasNetwork)
      remark(`Services go through a proxy process, and not through kernel rules: ${messageOf(error)}`);
    return undefined;
  }
}
