// Records which process owns a throwaway cluster. The supervisor normally removes the cluster's folder; if both it and
// the owner are killed, a later command does.
import { existsSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import type { Clock } from "#base/clock";
import { stateHome } from "#client/handle";
import { isAlive, ownIdentity, type ProcessIdentity } from "#host/process-identity";
import { readJsonFile, StateFolder } from "#state/state-folder";
import { liveContact } from "#state/supervisor-contact";

/**
 * The age at which an owner on another machine, or in another container, counts as dead. Such a process cannot be
 * looked up, and none runs this long.
 */
const MAX_UNSEEN_OWNER_AGE_MS = 7 * 86_400_000;

interface Owner extends ProcessIdentity {
  /** The host and PID namespace in which the process id is valid. */
  readonly pidSpace: string;
  readonly sinceMs: number;
}

const ownPidSpace = (): string =>
  `${hostname()} ${process.platform === "linux" ? readlinkSync("/proc/self/ns/pid") : ""}`;

export function writeThrowawayOwner(folder: StateFolder, clock: Clock): void {
  const owner: Owner = { ...ownIdentity(), pidSpace: ownPidSpace(), sinceMs: clock.now().epochMs };
  folder.create(() => writeFileSync(folder.owner, JSON.stringify(owner)));
}

function isAbandoned(folder: StateFolder, clock: Clock): boolean {
  const owner = readJsonFile<Owner>(folder.owner);
  if (!owner) return false;
  return owner.pidSpace === ownPidSpace()
    ? !isAlive(owner) && !liveContact(folder)
    : clock.now().epochMs - owner.sinceMs > MAX_UNSEEN_OWNER_AGE_MS;
}

export function removeAbandonedThrowaways(clock: Clock): void {
  const home = stateHome();
  for (const name of existsSync(home) ? readdirSync(home) : []) {
    const folder = new StateFolder(join(home, name));
    try {
      if (isAbandoned(folder, clock)) folder.clear({ keepData: false });
    } catch {
      // The folder is not one of this user's clusters, or is being written or removed right now.
    }
  }
}
