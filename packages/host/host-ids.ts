// Which ids this user can give to containers, and how to run a command in a user namespace that has them.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { ID_COUNT, mapsRangeAt } from "./id-map.ts";

export type HostIds =
  /** A range of ID_COUNT ids. Root needs no grant for one; another user has it from /etc/subuid and /etc/subgid. */
  | { readonly kind: "root" | "subordinate"; readonly firstUid: number; readonly firstGid: number }
  /** Only the user's own id. */
  | {
      readonly kind: "one";
      readonly problem: "no-range" | "no-newuidmap" | "refused";
      readonly detail: string;
    };

/** The range that root uses. It lies above those that useradd and systemd give out. */
const FIRST_ID_FOR_ROOT = 2_000_000_000;
const COMMAND_NOT_FOUND = 127;

// A map is written from outside, for a process that is already in the namespace. So a short-lived process holds the
// namespace until this shell has opened it. `unshare --map-users` would need util-linux 2.38, and a grant even for root.
const ENTER = `pid=$(unshare --user sh -c 'echo $$; exec sleep 60 >&- 2>&-' </dev/null &)
[ -n "$pid" ]
trap 'kill $pid' EXIT
write_map uid $1 $2
write_map gid $3 $4
shift 4
exec 9<"/proc/$pid/ns/user"
kill $pid
trap - EXIT
exec nsenter --user=/proc/self/fd/9 --preserve-credentials sh -c 'exec "$@" 9<&-' kubedrill "$@"`;

/** Shell functions that take "uid" or "gid", the user's own id and the first of the range. */
const MAP_WRITERS = {
  // The kernel takes a map only in a single write. The `echo` of dash, BusyBox and GNU makes one, but not bash's own.
  root: `write_map() { \${BASH_VERSION:+env} echo "0 $2 1\n1 $3 ${ID_COUNT}" >"/proc/$pid/$1_map"; }`,
  subordinate: `write_map() { "new$1map" $pid 0 $2 1 1 $3 ${ID_COUNT}; }`,
};

/**
 * The words that go before a command to run it, under the same PID, as root of a new user namespace like the
 * cluster's. id-map.ts describes the ids there.
 */
export function inUserNamespace(ids: HostIds): string[] {
  if (ids.kind === "one") return ["unshare", "--user", "--map-root-user"];
  const numbers = [process.getuid?.(), ids.firstUid, process.getgid?.(), ids.firstGid].map(String);
  return ["sh", "-ec", `${MAP_WRITERS[ids.kind]}\n${ENTER}`, "kubedrill-ids", ...numbers];
}

/** The first id of a large enough range that the text of /etc/subuid or /etc/subgid grants to one of `names`. */
export function firstGrantedId(text: string, names: readonly string[]): number | undefined {
  const grants = [...text.matchAll(/^([^:\n]+):(\d+):(\d+)\s*$/gm)];
  const grant = grants.find(([, name = "", , count]) => names.includes(name) && Number(count) >= ID_COUNT);
  return grant && Number(grant[2]);
}

function textOf(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    return "";
  }
}

export const subordinateGrants = (): string[] => ["/etc/subuid", "/etc/subgid"].map(textOf);

/** The user's name, or the number if the user has no account. */
export function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return String(process.getuid?.());
  }
}

const ownNamespaceHasRangeAt = (first: number): boolean =>
  ["uid_map", "gid_map"].every((file) => mapsRangeAt(textOf(`/proc/self/${file}`), first));

/** Whether this process, which must be in a namespace that `inUserNamespace` made, has a range of ids. */
export const hasIdRange = (): boolean => ownNamespaceHasRangeAt(1);

/** Finds the ids of this user. Call it on the host, and not inside a cluster. */
export function findHostIds(): HostIds {
  if (process.getuid?.() === 0 && ownNamespaceHasRangeAt(FIRST_ID_FOR_ROOT))
    return { kind: "root", firstUid: FIRST_ID_FOR_ROOT, firstGid: FIRST_ID_FOR_ROOT };

  const names = [userName(), String(process.getuid?.())];
  const [firstUid, firstGid] = subordinateGrants().map((text) => firstGrantedId(text, names));
  if (firstUid === undefined || firstGid === undefined) {
    const file = firstUid === undefined ? "/etc/subuid" : "/etc/subgid";
    return {
      kind: "one",
      problem: "no-range",
      detail: `${file} grants ${names[0]} no range of ${ID_COUNT} ids`,
    };
  }

  const ids = { kind: "subordinate", firstUid, firstGid } as const;
  const [shell = "", ...args] = inUserNamespace(ids);
  const { status, stderr } = spawnSync(shell, [...args, "true"], { encoding: "utf8" });
  if (status === 0) return ids;
  if (status === COMMAND_NOT_FOUND)
    return { kind: "one", problem: "no-newuidmap", detail: "newuidmap is not installed" };
  return { kind: "one", problem: "refused", detail: stderr.trim() };
}
