import { readFileSync, writeFileSync } from "node:fs";
import type { Clock } from "#base/clock";
import { KeyedMutex } from "#base/keyed-mutex";
import { runTool, shell } from "../../processes/tools.ts";
import { IpBatch } from "./ip-batch.ts";

/** Begins the name of the node's end of a pod's veth pair. The pod's end, and the node's own uplink, are `eth0`. */
const POD_LINK_PREFIX = "pod-";
/** The group into which links are put in order to be deleted together. */
const DELETED_GROUP = 1;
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

/** The veth pairs that join a node to its pods. */
export class PodLinks {
  private readonly adder: IpBatch;
  /** A deletion waits some 30 ms for the kernel, however many links it has, and must not hold up a new pod. */
  private readonly deleter: IpBatch;
  private readonly mutex = new KeyedMutex();
  private nextDeletion?: { readonly links: string[]; readonly done: Promise<void> };
  private count = 0;

  /** `gateway` is the node's address on every link. */
  constructor(
    private readonly gateway: string,
    clock: Clock,
  ) {
    this.adder = new IpBatch(clock);
    this.deleter = new IpBatch(clock);
  }

  newName(): string {
    return POD_LINK_PREFIX + ++this.count;
  }

  /** Makes a link to the network of process `pid`, and routes `ip` to it. `podScript` then sets up the pod's end. */
  async add(link: string, ip: string, pid: number): Promise<void> {
    // With no bridge, the node routes every packet of the pod, so that its rules see those between its own pods too.
    await this.adder.run([
      `link add ${link} up type veth peer name eth0 netns ${pid}`,
      `address add ${this.gateway}/32 dev ${link}`,
      `route replace ${ip}/32 dev ${link} src ${this.gateway}`,
    ]);
    // A pod with NET_RAW could otherwise pass for another.
    writeFileSync(`/proc/sys/net/ipv4/conf/${link}/rp_filter`, "1");
  }

  /** A shell script to run in the pod's network. */
  podScript(ip: string): string {
    const commands = [
      "link set lo up",
      `address add ${ip}/32 dev eth0`,
      "link set eth0 up",
      `route add default via ${this.gateway} dev eth0 onlink`,
    ];
    return `echo 0 >${LOW_PORTS_SYSCTL}\nip -batch - <<END\n${commands.join("\n")}\nEND`;
  }

  /** Deletes a link, if it exists. The kernel would free it only some time later, and until then it would answer. */
  delete(link: string): Promise<void> {
    if (!this.nextDeletion) {
      const links: string[] = [];
      const done = this.mutex.runExclusive(async () => {
        this.nextDeletion = undefined;
        const grouping = links.map((each) => `link set dev ${each} group ${DELETED_GROUP}`);
        await this.deleter.run([...grouping, `link delete group ${DELETED_GROUP}`]).catch(() => {});
      });
      this.nextDeletion = { links, done };
    }
    this.nextDeletion.links.push(link);
    return this.nextDeletion.done;
  }
}
