import { linkSync, renameSync, rmSync, watchFile, writeFileSync } from "node:fs";
import type { Clock } from "#base/clock";
import { errnoOf, UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import { isAlive, ownIdentity, type ProcessIdentity } from "#host/process-identity";
import { sameJson } from "#kube/meta";
import type { Endpoint } from "#protocol/names/endpoint";
import { readJsonFile, type StateFolder } from "./state-folder.ts";

const CLAIM_RETRY = realMs(10);
const CLAIM_LIMIT = realSeconds(30);
const CLAIM_CHECK_MS = 200;

export interface Contact extends Endpoint, ProcessIdentity {}

/** The supervisor that runs this cluster now, if any. */
export function liveContact(folder: StateFolder): Contact | undefined {
  const contact = readJsonFile<Contact>(folder.contact);
  return contact && isAlive(contact) ? contact : undefined;
}

/**
 * Puts the draft at `path`, unless a living process holds that. A dead holder's file is replaced only by
 * whoever holds the file of succession beside it, which is claimed in this same way.
 */
function take(path: string, draft: string): "taken" | "refused" | "unsettled" {
  try {
    // Unlike a rename, a link fails if the name is taken.
    linkSync(draft, path);
    return "taken";
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") throw error;
  }
  const holder = readJsonFile<Contact>(path);
  if (holder && isAlive(holder)) return "refused";
  const succession = `${path}.next`;
  if (!holder || take(succession, draft) !== "taken") return "unsettled";
  // Another may have succeeded it, start to finish, since it was read.
  if (sameJson(readJsonFile(path), holder)) {
    renameSync(succession, path);
    return "taken";
  }
  rmSync(succession);
  return "unsettled";
}

/** Makes this process the cluster's supervisor. False if another is. */
export async function claimCluster(folder: StateFolder, endpoint: Endpoint, clock: Clock): Promise<boolean> {
  const draft = `${folder.contact}.${process.pid}`;
  const contact: Contact = { ...endpoint, ...ownIdentity() };
  try {
    writeFileSync(draft, JSON.stringify(contact), { mode: 0o600, flush: true });
    for (
      const since = clock.now();
      !clock.now().hasElapsed(CLAIM_LIMIT, { since });
      await clock.sleep(CLAIM_RETRY)
    ) {
      const outcome = take(folder.contact, draft);
      if (outcome !== "unsettled") return outcome === "taken";
    }
    throw new UserError(`another \`up\` is taking over ${folder.path}, and has not finished`);
  } finally {
    rmSync(draft, { force: true });
  }
}

/** False once the folder has been removed or moved, or a later cluster has taken its place. */
export function holdsClaim(folder: StateFolder): boolean {
  try {
    return readJsonFile<Contact>(folder.contact)?.pid === process.pid;
  } catch {
    // A file that is there but cannot be read now proves nothing.
    return true;
  }
}

/** Polled, since a watch would miss a move of the folder's parent. */
export function onClaimLost(folder: StateFolder, listener: () => void): void {
  watchFile(folder.contact, { interval: CLAIM_CHECK_MS }, () => holdsClaim(folder) || listener());
}
