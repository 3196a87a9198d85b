// The namespaces that a pod's containers share.
import { closeSync, openSync, writeFileSync } from "node:fs";
import { messageOf } from "#base/errors";
import { ID_COUNT } from "#host/id-map";
import { runTool, shell } from "../../processes/tools.ts";
import type { IgnoredField, SandboxRequest } from "../sandbox.ts";
import { startHelperShell, type HelperShell } from "./helper-shell.ts";
import type { PodLinks } from "./network.ts";
import type { NamespaceFiles } from "./oci-config.ts";
import { UNHONOURED_BECAUSE } from "./unhonoured.ts";

/**
 * Runs in the new namespaces, and holds them until the runtime has opened them. It waits once for the link to the node,
 * and once for the host name. Starting a program is slow, so one shell does it all.
 */
const SET_UP = `echo; read -r _
eval "$SET_UP_NETWORK"
read -r name
exec \${BUSYBOX:+"$BUSYBOX"} hostname -- "$name"`;

/** The first process of a shared PID namespace. A shell reaps orphans each time that a signal interrupts its `read`. */
const PAUSE = `printf pause >/proc/self/comm
trap 'interrupted=yes' CHLD
echo
while interrupted=; read -r _ || [ "$interrupted" ]; do :; done`;

/** Writes pairs of a name and a value, and prints each name that this kernel does not let a pod set. */
const SET_SYSCTLS = `while [ $# != 0 ]; do
  if [ -w "/proc/sys/$1" ]; then printf %s "$2" 2>/dev/null >"/proc/sys/$1" || { echo "$1" >&2; exit 1; }; else echo "$1"; fi
  shift 2
done`;

/** A range of groups must name ids that the pod has. */
function fitted(name: string, value: string, hasIdRange: boolean): string {
  if (name !== "net.ipv4.ping_group_range") return value;
  return value.replace(/\d+/g, (id) => String(Math.min(Number(id), hasIdRange ? ID_COUNT - 1 : 0)));
}

/** All that must be known of a pod in order to make its namespaces. */
export interface NamespacePlan {
  /** Undefined for a pod on the node's network. */
  readonly ip?: string;
  /** The text of its uid_map and gid_map. Undefined if the cluster has one id: the pod then has no user namespace. */
  readonly idMap?: string;
}

export interface NamespaceTools {
  readonly links: PodLinks;
  readonly busybox?: string;
}

/**
 * The namespaces are held by descriptors of the runtime, so that they need no process. The pod's user namespace owns the others, so a
 * container's capabilities reach the pod's network and never the node's.
 */
export class SharedNamespaces {
  private readonly descriptors = new Map<string, number>();
  private readonly link: string;
  private readonly made: Promise<HelperShell>;
  private holder?: HelperShell;
  private pause?: HelperShell;

  /** Begins to make the namespaces. They belong to no pod until `assign`, which also reports any failure. */
  constructor(
    readonly plan: NamespacePlan,
    private readonly tools: NamespaceTools,
  ) {
    this.link = tools.links.newName();
    this.made = this.make();
    this.made.catch(() => {});
  }

  private get held(): NamespaceFiles {
    return Object.fromEntries(
      [...this.descriptors].map(([kind, fd]) => [kind, `/proc/${process.pid}/fd/${fd}`]),
    );
  }

  get files(): NamespaceFiles {
    return { ...this.held, pid: this.pause && `/proc/${this.pause.pid}/ns/pid_for_children` };
  }

  /** The flags with which `nsenter` enters the pod's network and host name, and keeps the node's powers. */
  get flags(): string[] {
    return flagsOf({ ...this.held, user: undefined });
  }

  /** Whether the namespaces have been made, and `assign` can still finish them. */
  isIntact(): Promise<boolean> {
    return this.made.then(
      ({ child }) => child.exitCode === null && child.signalCode === null,
      () => false,
    );
  }

  /** Finishes the namespaces for one pod. */
  async assign({
    hostname,
    sharesProcesses,
  }: Pick<SandboxRequest, "hostname" | "sharesProcesses">): Promise<void> {
    const { child, finished } = await this.made;
    child.stdin.end(`${hostname}\n`);
    await finished;
    this.holder = undefined;
    if (!sharesProcesses) return;
    this.pause = await startHelperShell(
      ["unshare", "--pid", "--fork", "/bin/sh", "-c", 'eval "$PAUSE"', "/pause"],
      {
        PAUSE,
      },
    );
  }

  /** Sets the pod's sysctls, and gives those that this kernel keeps for its real root. */
  async setSysctls(sysctls: Readonly<Record<string, string>>): Promise<IgnoredField[]> {
    const pairs = Object.entries(sysctls).flatMap(([name, value]) => {
      if (!/^(net|kernel)(\.\w+)+$/.test(name))
        throw new Error(`${JSON.stringify(name)} is not a sysctl of a pod`);
      return [name.replaceAll(".", "/"), fitted(name, value, this.plan.idMap !== undefined)];
    });
    if (pairs.length === 0) return [];
    const asRoot = this.plan.idMap ? [] : ["--preserve-credentials"];
    const refused = await runTool([
      "nsenter",
      ...flagsOf(this.held),
      ...asRoot,
      ...shell(SET_SYSCTLS, ...pairs),
    ]).catch((error: unknown) => {
      throw new Error(`write /proc/sys/${messageOf(error)}: invalid argument`);
    });
    return (refused.match(/.+/g) ?? []).map((path) => ({
      field: `sysctl ${path.replaceAll("/", ".")}`,
      reason: UNHONOURED_BECAUSE.sysctl,
    }));
  }

  /** Frees the namespaces, even if they were made only in part. */
  async close(): Promise<void> {
    await this.made.catch(() => {});
    if (this.plan.ip) await this.tools.links.delete(this.link);
    for (const helper of [this.holder, this.pause]) helper?.child.stdin.end();
    for (const fd of this.descriptors.values()) closeSync(fd);
    this.descriptors.clear();
  }

  private async make(): Promise<HelperShell> {
    const { ip, idMap } = this.plan;
    const { links, busybox = "" } = this.tools;
    const kinds = [...(idMap ? ["user"] : []), ...(ip ? ["net"] : []), "uts", "ipc"];
    // The pod's user namespace does not map our user, who would otherwise have no powers in it.
    const flags = [...kinds.map((kind) => `--${kind}`), ...(idMap ? ["--keep-caps"] : [])];
    const env = { BUSYBOX: busybox, SET_UP_NETWORK: ip ? links.podScript(ip) : "" };
    // It stays in our session for the same reason as crun does.
    this.holder = await startHelperShell(["unshare", ...flags, ...shell(SET_UP)], env, { detached: false });
    const { child, pid } = this.holder;
    if (idMap) for (const file of ["uid_map", "gid_map"]) writeFileSync(`/proc/${pid}/${file}`, idMap);
    for (const kind of kinds) this.descriptors.set(kind, openSync(`/proc/${pid}/ns/${kind}`, "r"));
    if (ip) await links.add(this.link, ip, pid);
    child.stdin.write("\n");
    return this.holder;
  }
}

const flagsOf = (files: NamespaceFiles): string[] =>
  Object.entries<string | undefined>(files).flatMap(([kind, file]) => (file ? `--${kind}=${file}` : []));
