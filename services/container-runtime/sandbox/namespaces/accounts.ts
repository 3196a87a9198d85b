// A container's accounts, and the user that it runs as.
import { readFileSync, statSync } from "node:fs";
import { UserError } from "#base/errors";
import type { SecurityContextInit } from "#proto/node";
import { locatorIn } from "./resolve-in-root.ts";

/** The user of a program whose real image is not known, unless the manifest names one. */
export const DEFAULT_UID = 1000;
export const DEFAULT_HOME = "/home/app";
const NOBODY = 65_534;
const MAX_FILE_BYTES = 10 * 2 ** 20;

export interface AccountFiles {
  readonly passwd: string;
  readonly group: string;
}

export interface Owner {
  readonly uid: number;
  readonly gid: number;
}

export interface User extends Owner {
  /** All the user's groups, `gid` among them. */
  readonly groups: readonly number[];
  readonly home: string;
}

interface Account extends Owner {
  readonly name: string;
  readonly home: string;
}

const rowsOf = (text: string): string[][] =>
  text
    .split("\n")
    .map((line) => line.trim().split(":"))
    .filter(([, , id = ""]) => /^\d+$/.test(id));

const accountsIn = (passwd: string): Account[] =>
  rowsOf(passwd).map(([name = "", , uid, gid, , home]) => ({
    name,
    uid: Number(uid),
    gid: Number(gid) || 0,
    home: home || "/",
  }));

/** Reads an image's account files. One that is missing, or is no ordinary file, counts as empty. */
export function readAccountFiles(root: string): AccountFiles {
  const read = (path: string): string => {
    try {
      const file = locatorIn(root)(path);
      const stats = statSync(file);
      return stats.isFile() && stats.size <= MAX_FILE_BYTES ? readFileSync(file, "utf8") : "";
    } catch {
      return "";
    }
  };
  return { passwd: read("/etc/passwd"), group: read("/etc/group") };
}

/**
 * The accounts of a root that is made of the host's folders, whose own would name the host's users. `app` is the user
 * of a program whose real image is not known: that image would have an account for it.
 */
export function hostRootAccountFiles(app?: Owner): AccountFiles {
  const hasApp = app !== undefined && app.uid !== 0;
  return {
    passwd: [
      "root:x:0:0:root:/root:/bin/sh\n",
      hasApp ? `app:x:${app.uid}:${app.gid}::${DEFAULT_HOME}:/bin/sh\n` : "",
      `www-data:x:33:33::/var/www:/bin/false\nnobody:x:${NOBODY}:${NOBODY}::/:/bin/false\n`,
    ].join(""),
    group: `root:x:0:\n${hasApp ? `app:x:${app.gid}:\n` : ""}www-data:x:33:\nnogroup:x:${NOBODY}:\n`,
  };
}

/**
 * Combines an image's `USER` with the manifest's ids. The kubelet passes on only the user of "user:group", so the
 * group is that of the account, or else root's.
 * Upstream: pkg/kubelet/kuberuntime/security_context.go, and containerd's internal/cri/server/container_create_linux.go
 */
export function resolveUser(imageUser: string, context: SecurityContextInit, files: AccountFiles): User {
  const wanted = String(context.runAsUser ?? (imageUser.split(":")[0] || 0));
  const isNumber = /^\d+$/.test(wanted);
  const account = accountsIn(files.passwd).find(({ name, uid }) =>
    isNumber ? uid === Number(wanted) : name === wanted,
  );
  if (!account && !isNumber)
    throw new UserError(`unable to find user ${wanted}: no matching entries in passwd file`);
  const gid = context.runAsGroup ?? account?.gid ?? 0;
  const ofImage = rowsOf(files.group)
    .filter(([, , , members = ""]) => account && members.split(",").includes(account.name))
    .map(([, , id]) => Number(id));
  const groups = [
    gid,
    ...(context.strictGroups ? [] : ofImage),
    ...[context.fsGroup ?? []].flat(),
    ...(context.supplementalGroups ?? []),
  ];
  return {
    uid: account?.uid ?? Number(wanted),
    gid,
    groups: [...new Set(groups)],
    home: account?.home ?? "/",
  };
}

/** The accounts with an id of 100 or more that base images come with, and that no image runs its program as. */
const BASE_ACCOUNTS = /^(_.*|systemd-.*|nobody|nfsnobody|guest|ntp|smmsp|messagebus|dbus|tss|ubuntu)$/;

/** The account that an image added for its program, and to which its entrypoint may change from root. */
export function serviceAccountIn({ passwd }: AccountFiles): Account | undefined {
  const accounts = accountsIn(passwd);
  const nobody = accounts.findIndex(({ uid }) => uid === NOBODY);
  // New accounts go at the end of the file, and some, such as Alpine's postgres, have a low id.
  const isAdded = ({ uid }: Account, index: number): boolean => uid >= 100 || (nobody >= 0 && index > nobody);
  return accounts.findLast(
    (account, index) => account.uid !== 0 && isAdded(account, index) && !BASE_ACCOUNTS.test(account.name),
  );
}
