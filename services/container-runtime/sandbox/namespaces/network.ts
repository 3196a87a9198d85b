import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runTool, shell } from "../../processes/tools.ts";

const BRIDGE = "pods";
const LINK_PREFIX = "pod-";
/** Lets any process bind a port below 1024. Containers have no capabilities, and many listen on port 80. */
const ALLOW_LOW_PORTS = "echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start";

/** Derives a MAC address from an IP, so that a neighbour's ARP entry is still right when the IP goes to another pod. */
const macOf = (ip: string): string =>
  ["0a:58", ...ip.split(".").map((part) => Number(part).toString(16).padStart(2, "0"))].join(":");

/** Makes the node's bridge, in place of any links that an earlier runtime left. */
export async function createBridge(gateway: string): Promise<void> {
  const names = [...readFileSync("/proc/net/dev", "utf8").matchAll(/^ *(\S+):/gm)].map(
    ([, name = ""]) => name,
  );
  const leftovers = names.filter((name) => name === BRIDGE || name.startsWith(LINK_PREFIX));
  const commands = [
    `link add ${BRIDGE} address ${macOf(gateway)} type bridge`,
    `address add ${gateway}/24 dev ${BRIDGE}`,
    `link set ${BRIDGE} up`,
  ];
  // A leftover link may be vanishing with its namespace as we delete it.
  const script = `for link in $1; do ip link delete "$link" || :; done
    ${ALLOW_LOW_PORTS}
    echo "$2" | ip -batch -`;
  await runTool(shell(script, leftovers.join(" "), commands.join("\n")));
}

/** The namespaces that a pod's containers share, held by files so that they need no process. */
export class PodNamespaces {
  private readonly link?: string;
  private readonly kinds: readonly string[];

  /** With no `address`, the pod uses the node's network, as `hostNetwork` asks. */
  constructor(
    private readonly folder: string,
    private readonly address?: { readonly ip: string; readonly gateway: string },
  ) {
    this.link = address && LINK_PREFIX + address.ip.slice(address.ip.lastIndexOf(".") + 1);
    this.kinds = address ? ["net", "uts", "ipc"] : ["uts", "ipc"];
  }

  /** The flags with which `unshare` creates the namespaces and `nsenter` enters them. */
  get flags(): string[] {
    return this.kinds.map((kind) => `--${kind}=${join(this.folder, kind)}`);
  }

  async create(hostname: string, busybox: string | undefined): Promise<void> {
    mkdirSync(this.folder, { recursive: true });
    for (const kind of this.kinds) writeFileSync(join(this.folder, kind), "");
    const name = '${2:+"$2"} hostname -- "$1"';
    if (!this.address || !this.link) {
      await runTool(["unshare", ...this.flags, ...shell(name, hostname, busybox ?? "")]);
      return;
    }
    const { ip, gateway } = this.address;
    const commands = [
      "link set lo up",
      `link add eth0 address ${macOf(ip)} type veth peer name ${this.link} netns ${process.pid}`,
      `address add ${ip}/24 dev eth0`,
      "link set eth0 up",
      `route add default via ${gateway}`,
    ];
    const inside = `${name} & ${ALLOW_LOW_PORTS}; echo "$3" | ip -batch -; wait $!`;
    await runTool(
      shell(
        `"$@"; exec ip link set ${this.link} master ${BRIDGE} up`,
        ...["unshare", ...this.flags, ...shell(inside, hostname, busybox ?? "", commands.join("\n"))],
      ),
    );
  }

  /** Deletes the link and the namespaces, even after a `create` that failed half-way. */
  async destroy(): Promise<void> {
    // The kernel frees a namespace some time later; until then its link would answer for the address.
    const script = 'link=$1; shift; [ -z "$link" ] || ip link delete "$link" || :; umount -n -c -l "$@" || :';
    await runTool(shell(script, this.link ?? "", ...this.kinds.map((kind) => join(this.folder, kind))));
  }
}
