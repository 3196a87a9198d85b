import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { ProcessIdentity } from "#host/process-identity";

/** The folder of this user's image store. */
export const imageStoreFolder = (): string =>
  resolve(
    process.env.KUBEDRILL_IMAGE_STORE ||
      join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubedrill", "images"),
  );

/** The name of a process's own folder in the store. Others tell by the name whether the process still runs. */
export const holderNameOf = ({ pid, birth }: ProcessIdentity): string =>
  `${pid}-${encodeURIComponent(birth)}`;

export function identityOfHolder(name: string): ProcessIdentity | undefined {
  const [, pid, birth = ""] = /^(\d+)-(.*)$/.exec(name) ?? [];
  return pid === undefined ? undefined : { pid: Number(pid), birth: decodeURIComponent(birth) };
}
