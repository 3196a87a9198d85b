// A packet that must wait is marked, routed out of a device that holds it back, and routed again when it returns.
// First comes the device that caps rates, and then one that delays.
import type { NetworkNamespace } from "#netfilter/network-namespace";

/** The names of all such devices start with this. Other tables let packets from them pass, having seen them already. */
export const DEVICE_PREFIX = "slow";
export const RATE_DEVICE = `${DEVICE_PREFIX}-rate`;
export const returnDeviceOf = (device: string): string => `${device}-in`;

/** The bit of a packet's mark that sends it to be throttled. */
export const RATE_MARK = 2 ** 24;
/** The bits of a packet's mark that hold the number of its delay's queue, or 0. */
export const DELAY_MASK = 0xff * 2 ** 16;
export const MAX_DELAY_QUEUES = 255;
export const delayMarkOf = (queue: number): number => queue * 2 ** 16;

/** The policy rule that picks out the packets for a device, and the routing table that it sends them to. */
export interface Detour {
  readonly rule: string;
  readonly table: number;
}

export const RATE_DETOUR: Detour = { rule: `priority 100 fwmark ${RATE_MARK}/${RATE_MARK}`, table: 100 };

export const delayDetourOf = (queue: number): Detour => ({
  rule: `priority 101 fwmark ${delayMarkOf(queue)}/${DELAY_MASK}`,
  table: 1000 + queue,
});

/** The `ip` commands that route a detour's packets to a next hop, such as `dev slow-1`. */
export const addDetour = ({ rule, table }: Detour, nextHop: string): string[] => [
  `route replace default ${nextHop} table ${table}`,
  `rule add ${rule} lookup ${table}`,
];

export const deleteDetour = ({ rule, table }: Detour): string => `rule delete ${rule} lookup ${table}`;

/** Runs commands of `ip` or `tc` in one process. With `force`, it goes on after a failure and does not reject. */
export async function runBatch(
  namespace: NetworkNamespace,
  tool: "ip" | "tc",
  commands: readonly string[],
  { force = false } = {},
): Promise<void> {
  if (commands.length === 0) return;
  const script = `printf '%s\\n' "$@" | "$0" ${force ? "-force -batch - || :" : "-batch -"}`;
  await namespace.run(["sh", "-c", script, tool, ...commands]);
}

/** Lets packets come back through a device, though their sources lie elsewhere or are the namespace's own. */
export async function acceptReturns(namespace: NetworkNamespace, device: string): Promise<void> {
  const script = `cd /proc/sys/net/ipv4/conf
    echo 0 >all/rp_filter; echo 0 >"$0/rp_filter"; echo 1 >"$0/accept_local"`;
  await namespace.run(["sh", "-ec", script, device]);
}

/** Makes a veth pair with both ends in the namespace. They share an address, so that they need no ARP. */
export async function addLoop(namespace: NetworkNamespace, device: string): Promise<void> {
  const [mac, back] = ["02:6b:64:01:00:00", returnDeviceOf(device)];
  await runBatch(namespace, "ip", [
    `link add ${device} address ${mac} type veth peer name ${back} address ${mac}`,
    ...[device, back].map((end) => `link set ${end} arp off up`),
  ]);
  await acceptReturns(namespace, back);
}
