import { spawnSync } from "node:child_process";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { errnoOf } from "#kit/errors";
import type { Endpoint } from "./launch.ts";
import { readJsonFile, type StateFolder } from "./state-folder.ts";

export interface Contact extends Endpoint {
  readonly pid: number;
  /** Tells it from a later process that is given the same id. */
  readonly birth: string;
}

/** When a process started, in the system's own terms. Undefined once it has exited. */
export function birthOf(pid: number): string | undefined {
  if (process.platform !== "linux") {
    const { stdout } = spawnSync("ps", ["-o", "stat=,lstart=", "-p", String(pid)], {
      encoding: "utf8",
      env: { PATH: process.env.PATH, TZ: "UTC" },
    });
    return /^\s*[^Z\s]\S*\s+(.+)/.exec(stdout)?.[1];
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim();
    return state === "Z" ? undefined : `${boot}:${fields[18] ?? ""}`;
  } catch {
    return undefined;
  }
}

export const isAlive = ({ pid, birth }: Contact): boolean => birthOf(pid) === birth;

/** The supervisor that runs this cluster now, if any. */
export function liveContact(folder: StateFolder): Contact | undefined {
  const contact = readJsonFile<Contact>(folder.contact);
  return contact && isAlive(contact) ? contact : undefined;
}

/** Makes this process the cluster's supervisor. False if another is. */
export function claimCluster(folder: StateFolder, endpoint: Endpoint): boolean {
  const draft = `${folder.contact}.${process.pid}`;
  const contact: Contact = { ...endpoint, pid: process.pid, birth: birthOf(process.pid) ?? "" };
  writeFileSync(draft, JSON.stringify(contact), { mode: 0o600, flush: true });
  try {
    const previous = readJsonFile<Contact>(folder.contact);
    if (previous && !isAlive(previous)) rmSync(folder.contact, { force: true });
    // Unlike a rename, a link fails if the name is taken.
    linkSync(draft, folder.contact);
    return true;
  } catch (error) {
    if (errnoOf(error) === "EEXIST") return false;
    throw error;
  } finally {
    rmSync(draft);
  }
}
