// Files in memory: /dev/shm and emptyDir volumes with `medium: Memory`. The kernel charges each page to the container
// that wrote it, and to the pod once that container has ended.
import { statfsSync } from "node:fs";
import { sum } from "#base/collections";

/** A running container that can write to a memory folder. */
export interface FolderWriter {
  /** The part of its pod's memory folders that is charged to it. */
  fileBytes: number;
  /** What it has written or mapped since the last call. */
  takeWrittenBytes(): number;
  /** How far it is below its own limit. */
  readonly roomBytes: number;
}

export function usedBytesOf(folder: string): number {
  try {
    const { blocks, bfree, bsize } = statfsSync(folder);
    return (blocks - bfree) * bsize;
  } catch {
    return 0;
  }
}

interface Folder {
  usedBytes: number;
  readonly charges: Map<FolderWriter, number>;
}

/** The memory folders of one pod, and who is charged for what they hold. */
export class MemoryFolders {
  private readonly folders = new Map<string, Folder>();

  constructor(private readonly measure = usedBytesOf) {}

  /** The files that containers which have ended left behind. */
  get leftBytes(): number {
    return sum(this.folders.values(), ({ usedBytes, charges }) => usedBytes - sum(charges.values()));
  }

  addWriter(writer: FolderWriter, paths: readonly string[]): void {
    for (const path of paths) {
      const folder = this.folders.get(path) ?? { usedBytes: 0, charges: new Map() };
      folder.charges.set(writer, 0);
      this.folders.set(path, folder);
    }
  }

  removeWriter(writer: FolderWriter): void {
    for (const { charges } of this.folders.values()) charges.delete(writer);
  }

  /** Measures the folders, and charges what they have gained. */
  sample(): void {
    const written = new Map<FolderWriter, number>();
    for (const { charges } of this.folders.values()) {
      if (charges.size < 2) continue;
      for (const writer of charges.keys())
        if (!written.has(writer)) written.set(writer, writer.takeWrittenBytes());
    }
    for (const [path, folder] of this.folders) {
      const usedBytes = this.measure(path);
      const grownBytes = usedBytes - folder.usedBytes;
      if (grownBytes === 0) continue;
      const author =
        grownBytes > 0 ? likelyAuthor([...folder.charges.keys()], written, grownBytes) : undefined;
      // Nothing says whose files were deleted, so every charge shrinks in proportion.
      const keptShare = Math.min(1, usedBytes / folder.usedBytes);
      for (const [writer, before] of folder.charges) {
        const charge = writer === author ? before + grownBytes : Math.floor(before * keptShare);
        writer.fileBytes += charge - before;
        folder.charges.set(writer, charge);
      }
      folder.usedBytes = usedBytes;
    }
  }
}

/**
 * The container that wrote enough to account for a folder's growth. If that is not just one, it is the one with the
 * most room, so that a small sidecar is never killed for its neighbour's files.
 */
function likelyAuthor(
  writers: readonly FolderWriter[],
  written: ReadonlyMap<FolderWriter, number>,
  grownBytes: number,
): FolderWriter | undefined {
  const busy = writers.filter((writer) => (written.get(writer) ?? 0) >= grownBytes / 2);
  return (busy.length > 0 ? busy : writers).reduce<FolderWriter | undefined>(
    (best, writer) => (best && best.roomBytes >= writer.roomBytes ? best : writer),
    undefined,
  );
}
