import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { POD_LINK_PREFIX, podLinkOf } from "#protocol/names/network";
import { runTool, shell } from "../../processes/tools.ts";

/** At 0, any process may bind a port below 1024. Containers have no capabilities, and many listen on port 80. */
const LOW_PORTS_SYSCTL = "/proc/sys/net/ipv4/ip_unprivileged_port_start";

/** Prepares the node's network for pods, and deletes any links that an earlier runtime left. */
export async function prepareNodeNetwork(): Promise<void> {
  writeFileSync(LOW_PORTS_SYSCTL, "0");
  const names = [...readFileSync("/proc/net/dev", "utf8").matchAll(/^ *(\S+):/gm)].map(
    ([, name = ""]) => name,
  );
  const leftovers = names.filter((name) => name.startsWith(POD_LINK_PREFIX));
  // A leftover link may be vanishing with its namespace as we delete it.
  if (leftovers.length > 0)
    await runTool(shell('for link; do ip link delete "$link" || :; done', ...leftovers));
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
    this.link = address && podLinkOf(address.ip);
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
      `link add eth0 type veth peer name ${this.link} netns ${process.pid}`,
      `address add ${ip}/32 dev eth0`,
      "link set eth0 up",
      `route add default via ${gateway} dev eth0 onlink`,
    ];
    // With no bridge, the node routes every packet of the pod, so that its rules see those between its own pods too.
    const onNode = [
      `address add ${gateway}/32 dev ${this.link}`,
      `link set ${this.link} up`,
      `route replace ${ip}/32 dev ${this.link} src ${gateway}`,
    ];
    // A pod with NET_RAW could otherwise pass for another.
    const dropOtherSources = `echo 1 >/proc/sys/net/ipv4/conf/${this.link}/rp_filter`;
    const inside = `${name} & echo 0 >${LOW_PORTS_SYSCTL}; echo "$3" | ip -batch -; wait $!`;
    await runTool(
      shell(
        `commands=$1; shift; "$@"; ${dropOtherSources}; echo "$commands" | ip -batch -`,
        onNode.join("\n"),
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
