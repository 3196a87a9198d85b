import { lstatSync, opendirSync, readdirSync, type Stats } from "node:fs";
import { join } from "node:path";

export interface FolderUsage {
  readonly bytes: number;
  readonly inodes: number;
}

/** The most entries that one walk counts, so that no pod can keep its node walking for ever. */
const MAX_ENTRIES = 1_000_000;
const BLOCK_BYTES = 512;
/** A folder of at most this size has few entries, and is listed in one call, which costs half as much. */
const SMALL_FOLDER_BYTES = 4096;

function statOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch {
    return undefined;
  }
}

/** Lists a folder. A folder that has been removed or made unreadable is treated as empty. */
function* namesIn(folder: string, sizeBytes: number): Generator<string> {
  try {
    if (sizeBytes <= SMALL_FOLDER_BYTES) return yield* readdirSync(folder);
    const listing = opendirSync(folder);
    try {
      for (let entry = listing.readSync(); entry; entry = listing.readSync()) yield entry.name;
    } finally {
      listing.closeSync();
    }
  } catch {
    return;
  }
}

/**
 * Measures folders as `du -x` does: blocks in use, each hard link once, and no symbolic link followed. The
 * generator yields at each entry, so that its caller can let other work run.
 */
export function* measure(roots: readonly string[], leaveOut?: string): Generator<undefined, FolderUsage> {
  const linked = new Set<string>();
  const folders: { path: string; device: number; sizeBytes: number }[] = [];
  let bytes = 0;
  let inodes = 0;
  const count = (path: string, device?: number): void => {
    const stats = path === leaveOut ? undefined : statOf(path);
    if (!stats || stats.dev !== (device ?? stats.dev)) return;
    if (stats.isDirectory()) folders.push({ path, device: stats.dev, sizeBytes: stats.size });
    else if (stats.nlink > 1) {
      const id = `${stats.dev}/${stats.ino}`;
      if (linked.has(id)) return;
      linked.add(id);
    }
    bytes += stats.blocks * BLOCK_BYTES;
    inodes++;
  };
  for (const root of roots) count(root);
  let entries = 0;
  for (let folder = folders.pop(); folder; folder = folders.pop()) {
    for (const name of namesIn(folder.path, folder.sizeBytes)) {
      entries++;
      if (entries > MAX_ENTRIES) return { bytes, inodes };
      count(join(folder.path, name), folder.device);
      yield;
    }
  }
  return { bytes, inodes };
}
