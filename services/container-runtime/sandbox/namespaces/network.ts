import { readFileSync, writeFileSync } from "node:fs";
import { POD_LINK_PREFIX, podLinkOf } from "#protocol/names/network";
import { runTool, shell } from "../../processes/tools.ts";

/** At 0, any process may bind a port below 1024. containerd sets it so too. */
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

/** Gives a pod its host name and its link to the node. */
export class PodLink {
  private readonly link?: string;

  /** With no `address`, the pod uses the node's network, as `hostNetwork` asks. */
  constructor(private readonly address?: { readonly ip: string; readonly gateway: string }) {
    this.link = address && podLinkOf(address.ip);
  }

  /** The command that makes the link. It needs the flags with which `nsenter` enters the pod, in $POD_FLAGS. */
  createCommand(hostname: string, busybox: string | undefined): string[] {
    const name = '${2:+"$2"} hostname -- "$1"';
    if (!this.address || !this.link)
      return shell('exec nsenter $POD_FLAGS "$@"', ...shell(name, hostname, busybox ?? ""));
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
    return shell(
      `commands=$1; shift; nsenter $POD_FLAGS "$@"; ${dropOtherSources}; echo "$commands" | ip -batch -`,
      onNode.join("\n"),
      ...shell(inside, hostname, busybox ?? "", commands.join("\n")),
    );
  }

  /** Deletes the link, even if it was made only in part. */
  async destroy(): Promise<void> {
    // The kernel frees a namespace some time later; until then its link would answer for the address.
    if (this.link) await runTool(["ip", "link", "delete", this.link]).catch(() => {});
  }
}
