// What `kubedrill doctor` says of the ids that containers can have.
import { ID_COUNT } from "#host/id-map";
import type { HostIds } from "#host/host-ids";
import { installCommand, type PackageManager } from "#toolbox/distribution";

/** The lowest id that useradd gives out as a subordinate one. */
const FIRST_SUBORDINATE_ID = 100_000;
const NEWUIDMAP = {
  apt: "uidmap",
  dnf: "shadow-utils",
  zypper: "shadow",
  pacman: "shadow",
  apk: "shadow-subids",
};

interface Machine {
  readonly user: string;
  readonly manager?: PackageManager;
  /** The texts of /etc/subuid and /etc/subgid. */
  readonly grants: string;
}

function fixFor({ problem }: HostIds & { kind: "one" }, { user, manager, grants }: Machine): string {
  const install = installCommand(NEWUIDMAP, manager);
  const getNewuidmap = install ? `run \`${install}\`` : "install newuidmap";
  if (problem === "no-newuidmap") return getNewuidmap;
  if (problem === "refused")
    return "newuidmap must be setuid root, and kubedrill must not run with no_new_privs";
  const ends = [...grants.matchAll(/:(\d+):(\d+)\s*$/gm)].map(
    ([, first, count]) => Number(first) + Number(count),
  );
  const first = Math.max(FIRST_SUBORDINATE_ID, ...ends);
  const range = `${first}-${first + ID_COUNT - 1}`;
  return `run \`sudo usermod --add-subuids ${range} --add-subgids ${range} ${user}\` and, if newuidmap is missing, ${getNewuidmap}`;
}

export function describeIds(ids: HostIds, machine: Machine): { state: "ok" | "limited"; detail: string } {
  if (ids.kind !== "one") return { state: "ok", detail: `${ID_COUNT} for containers, from ${ids.firstUid}` };
  const effect = "containers have only your id, so runAsUser, fsGroup and file owners are not tried";
  return { state: "limited", detail: `${ids.detail}: ${effect}; ${fixFor(ids, machine)}` };
}
