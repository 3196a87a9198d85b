import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename } from "node:path";
import { messageOf, UserError } from "#base/errors";
import type { Isolation } from "#protocol/settings/isolation";
import type { StateFolder } from "#state/state-folder";
import { hostManager, installCommand, onLinux, type PackageNames } from "#toolbox/distribution";
import { findProgram } from "#toolbox/programs";
import { provideTool } from "#toolbox/provide";
import { containerTrialFailure } from "./container-trial.ts";

const UTIL_LINUX = onLinux("util-linux");
/** The programs that namespaces need, with their packages. BusyBox's versions lack flags that kubedrill uses. */
const PROGRAMS: Readonly<Record<string, PackageNames>> = {
  unshare: UTIL_LINUX,
  nsenter: UTIL_LINUX,
  setpriv: UTIL_LINUX,
  mount: { ...UTIL_LINUX, apt: "mount" },
  ip: { ...onLinux("iproute2"), dnf: "iproute" },
};
/** The settings by which systems turn user namespaces off. */
const USER_NAMESPACE_SYSCTLS = [
  { name: "kernel.apparmor_restrict_unprivileged_userns", refusing: "1", allowing: "0" },
  { name: "kernel.unprivileged_userns_clone", refusing: "0", allowing: "1" },
  { name: "user.max_user_namespaces", refusing: "0", allowing: "15000" },
];

function sysctl(name: string): string | undefined {
  const path = `/proc/sys/${name.replaceAll(".", "/")}`;
  return existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
}

function missingProgram(): string | undefined {
  for (const [program, names] of Object.entries(PROGRAMS)) {
    const path = findProgram(program);
    if (path && basename(realpathSync(path)) !== "busybox") continue;
    const problem = path ? "is BusyBox's, which can do too little" : "is not installed";
    const command = installCommand(names, hostManager());
    return `${program} ${problem}; ${command ? `run \`${command}\`` : `install the package ${names.pacman}`}`;
  }
  return undefined;
}

/** Why this machine cannot give a cluster namespaces, and how to change that. Undefined if it can. */
export async function whyNoNamespaces(
  folder: StateFolder,
  remark: (text: string) => void,
): Promise<string | undefined> {
  if (process.platform !== "linux") return "namespaces need Linux; a Linux virtual machine has them";
  const missing = missingProgram();
  if (missing) return missing;
  if (folder.path.startsWith("/run/")) return "nodes cannot see /run; set KUBEDRILL_HOME to another folder";
  if (!existsSync(`/proc/self/task/${process.pid}/children`)) {
    return "this kernel does not list a process's children; it needs CONFIG_PROC_CHILDREN";
  }
  const off = USER_NAMESPACE_SYSCTLS.find(({ name, refusing }) => sysctl(name) === refusing);
  const switchOn = off && `run \`sudo sysctl ${off.name}=${off.allowing}\``;
  let crun: string;
  try {
    crun = await provideTool("crun", { onFetch: () => remark("Fetching crun, this once.") });
  } catch (error) {
    return messageOf(error).replace(/\.$/, "");
  }
  try {
    const failure = await containerTrialFailure(crun, Object.keys(PROGRAMS));
    const remedy =
      switchOn ??
      "containers need Linux 5.11, util-linux 2.35 and crun 1.8, with overlay, veth and bridge in the kernel";
    return failure && `a trial container failed (${failure}); ${remedy}`;
  } catch (error) {
    const remedy =
      switchOn ??
      "allow unprivileged user namespaces on Linux 5.11 or later, or run the container with --privileged";
    return `this machine refuses namespaces (${messageOf(error)}); to get them, ${remedy}`;
  }
}

/**
 * Chooses namespaces where they work. Where they do not, the default falls back to `none`, and asking for them is an
 * error.
 */
export async function chooseIsolation(
  asked: Isolation | undefined,
  folder: StateFolder,
  remark: (text: string) => void,
): Promise<Isolation> {
  if (asked === "none") return asked;
  const problem = await whyNoNamespaces(folder, remark);
  if (problem === undefined) return "namespaces";
  if (asked) throw new UserError(`cannot use --isolation namespaces: ${problem}`);
  remark(`Using --isolation none: ${problem}.`);
  return "none";
}
