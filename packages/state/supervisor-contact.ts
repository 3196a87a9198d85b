import { linkSync, renameSync, rmSync, watchFile, writeFileSync } from "node:fs";
import type { Clock } from "#base/clock";
import { errnoOf, UserError } from "#base/errors";
import { realMs, realSeconds } from "#base/time";
import { isAlive, ownIdentity, type ProcessIdentity } from "#host/process-identity";
import { sameJson } from "#kube/meta";
import type { Endpoint } from "#protocol/names/endpoint";
import { readJsonFile, type StateFolder } from "./state-folder.ts";

const CLAIM_RETRY = realMs(10);
const CLAIM_TIMEOUT = realSeconds(30);
const CLAIM_CHECK_MS = 1000;

/** A supervisor's address and process, as its cluster's folder records them. */
export interface Contact extends Endpoint, ProcessIdentity {}

/** The supervisor that runs this cluster now, if any. */
export function liveContact(folder: StateFolder): Contact | undefined {
  const contact = readJsonFile<Contact>(folder.contact);
  return contact && isAlive(contact) ? contact : undefined;
}

/**
 * Links the draft at `path`, unless a living process holds that. A dead holder's file is replaced only by the process
 * that holds the takeover lock beside it, which is claimed in this same way.
 */
function tryClaim(path: string, draft: string): "taken" | "refused" | "retry" {
  try {
    // Unlike a rename, a link fails if the name is taken.
    linkSync(draft, path);
    return "taken";
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") throw error;
  }
  const holder = readJsonFile<Contact>(path);
  if (holder && isAlive(holder)) return "refused";
  const takeoverLock = `${path}.next`;
  if (!holder || tryClaim(takeoverLock, draft) !== "taken") return "retry";
  // Another process may have completed a takeover since the holder was read.
  if (sameJson(readJsonFile(path), holder)) {
    renameSync(takeoverLock, path);
    return "taken";
  }
  rmSync(takeoverLock);
  return "retry";
}

/** Makes this process the cluster's supervisor. Gives false if another process is. */
export async function claimCluster(folder: StateFolder, endpoint: Endpoint, clock: Clock): Promise<boolean> {
  const draft = `${folder.contact}.${process.pid}`;
  const contact: Contact = { ...endpoint, ...ownIdentity() };
  try {
    writeFileSync(draft, JSON.stringify(contact), { mode: 0o600, flush: true });
    const since = clock.now();
    while (!clock.now().hasElapsed(CLAIM_TIMEOUT, { since })) {
      const outcome = tryClaim(folder.contact, draft);
      if (outcome !== "retry") return outcome === "taken";
      await clock.sleep(CLAIM_RETRY);
    }
    throw new UserError(`another \`up\` is taking over ${folder.path}, and has not finished`);
  } finally {
    rmSync(draft, { force: true });
  }
}

/**
 * Whether this process is still the supervisor. False once the folder has been removed or moved, or a later cluster has
 * it.
 */
export function holdsClaim(folder: StateFolder): boolean {
  try {
    return readJsonFile<Contact>(folder.contact)?.pid === process.pid;
  } catch {
    // A file that is there but cannot be read now proves nothing.
    return true;
  }
}

/**
 * Calls the listener when this process loses its claim. The file is polled, since a watch would miss a move of the
 * folder's parent.
 */
export function onClaimLost(folder: StateFolder, listener: () => void): void {
  watchFile(folder.contact, { interval: CLAIM_CHECK_MS }, () => {
    if (!holdsClaim(folder)) listener();
  });
}
