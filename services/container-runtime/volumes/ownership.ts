// The owners and modes of the files in volumes.
import { chmodSync, chownSync, constants, type Stats } from "node:fs";
import { chmod, chown, open, readdir, realpath, readlink, type FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { errnoOf } from "#base/errors";
import { ownerOnDisk } from "#host/id-map";
import type { VolumeOwnershipInit } from "#proto/node";
import { O_PATH } from "./resolve-in-volume.ts";
import type { StoredVolume } from "./volume-plugin.ts";

/** The user who started the cluster, as its user namespace names that user. */
const HOST_USER = 0;
/** The user that every container ran as when the cluster had one id, unless the manifest names another. */
const DEFAULT_WRITER = 1000;
const UNCHANGED = -1;
const PERMISSIONS = 0o7777;
const SETGID = 0o2000;

export interface Access {
  readonly uid: number;
  readonly gid: number;
  readonly mode: number;
}

type Entry = Access & { readonly isFolder: boolean };

/** What `fsGroup` makes of a file's group and mode. Upstream: pkg/volume/volume_linux.go */
export function withFsGroup({ uid, mode, isFolder }: Entry, fsGroup: number, isReadOnly: boolean): Access {
  const added = (isReadOnly ? 0o440 : 0o660) | (isFolder ? SETGID | 0o110 : 0);
  return { uid, gid: ownerOnDisk(fsGroup), mode: mode | added };
}

/**
 * What becomes of a file that was written when the cluster had one id. All containers owned it then, so all get its
 * owner's rights, unless the program that wrote it kept it private, as a database may insist on.
 */
export function inherited({ mode }: Access, { writerUid, writerGid }: VolumeOwnershipInit): Access {
  const uid = writerUid ?? DEFAULT_WRITER;
  const rights = (mode >> 6) & 0o7;
  const isPrivate = (mode & 0o007) === 0;
  return {
    uid: ownerOnDisk(uid),
    gid: ownerOnDisk(writerGid ?? uid),
    mode: isPrivate ? mode : mode | (rights * 0o11),
  };
}

export type SetAccess = (path: string, mode: number, kind: "file" | "folder") => void;

/** Gives the function that sets the owner and mode of each file of a ConfigMap, a Secret or the like. */
export function projectedAccess(hasFileOwners: boolean, fsGroup: number | undefined): SetAccess {
  // With one id, the container's user owns the file, and may read it because in a real image it would often be root.
  if (!hasFileOwners) return (path, mode) => chmodSync(path, mode | 0o400);
  return (path, mode, kind) => {
    const ofRoot = { uid: ownerOnDisk(0), gid: ownerOnDisk(0), mode, isFolder: kind === "folder" };
    const access = fsGroup === undefined ? ofRoot : withFsGroup(ofRoot, fsGroup, true);
    chownSync(path, access.uid, access.gid);
    chmodSync(path, access.mode);
  };
}

const pathOf = ({ fd }: FileHandle): string => `/proc/self/fd/${fd}`;
const openEntry = (path: string | Buffer): Promise<FileHandle> => open(path, O_PATH | constants.O_NOFOLLOW);

function entryOf(stats: Stats): Entry {
  return { uid: stats.uid, gid: stats.gid, mode: stats.mode & PERMISSIONS, isFolder: stats.isDirectory() };
}

const isSame = (a: Access, b: Access): boolean => a.uid === b.uid && a.gid === b.gid && a.mode === b.mode;

/**
 * Changes everything in a tree that running pods may be changing too. Each entry is opened from its folder's descriptor
 * without following links, so that nothing outside can be reached. A folder is changed after what it holds, so the top
 * one shows whether the change was finished.
 */
async function changeTree(handle: FileHandle, change: (entry: Entry) => Access): Promise<void> {
  const stats = await handle.stat();
  const entry = entryOf(stats);
  for (const name of entry.isFolder ? await readdir(pathOf(handle), "buffer") : []) {
    const child = await openEntry(Buffer.concat([Buffer.from(`${pathOf(handle)}/`), name])).catch(
      (error: unknown) => {
        if (errnoOf(error) !== "ENOENT") throw error;
      },
    );
    if (child) await changeTree(child, change).finally(() => child.close());
  }
  const access = change(entry);
  if (isSame(access, entry) || stats.isSymbolicLink()) return;
  await chown(pathOf(handle), access.uid, access.gid);
  await chmod(pathOf(handle), access.mode);
}

export interface Ownership extends VolumeOwnershipInit {
  /**
   * Whether a mapped program writes to the volume. The real image's entrypoint would make the data folder its user's
   * own and private, as a database insists on, but a mapped program has no such step.
   */
  readonly isForMappedProgram: boolean;
}

/** Gives a new volume to root, one from a cluster with one id to its writer, and then either to the `fsGroup`. */
export async function setOwnership(volume: StoredVolume, ownership: Ownership): Promise<void> {
  const { fsGroup, onlyOnRootMismatch, writerUid, isForMappedProgram } = ownership;
  const writer = ownerOnDisk(writerUid ?? DEFAULT_WRITER);
  const path = join(await realpath(volume.folder), ...(volume.parts ?? []));
  const top = await openEntry(path);
  const readTop = async (): Promise<Entry> => entryOf(await top.stat());
  try {
    if ((await readlink(pathOf(top))) !== path) throw new Error("its path changed while it was being set up");
    const { uid, mode, isFolder } = await readTop();
    if (uid === HOST_USER) {
      const isNew = isFolder && (mode & 0o777) === 0o777 && (await readdir(pathOf(top))).length === 0;
      if (isNew) await chown(pathOf(top), ownerOnDisk(0), ownerOnDisk(0));
      else await changeTree(top, (entry) => (entry.uid === HOST_USER ? inherited(entry, ownership) : entry));
    }
    const mayBeRoot = isForMappedProgram && typeof writerUid !== "number";
    if (mayBeRoot && (await readTop()).uid === ownerOnDisk(0)) await chown(pathOf(top), writer, UNCHANGED);

    if (typeof fsGroup !== "number" || volume.readOnly) return;
    const isDataFolder = (entry: Entry): boolean =>
      isForMappedProgram && entry.isFolder && entry.uid === writer && (entry.mode & 0o077) === 0;
    const change = (entry: Entry): Access =>
      isDataFolder(entry) ? entry : withFsGroup(entry, fsGroup, false);
    const root = await readTop();
    if (!onlyOnRootMismatch || !isSame(change(root), root)) await changeTree(top, change);
  } finally {
    await top.close();
  }
}
