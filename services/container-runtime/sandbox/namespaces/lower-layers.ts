import type { Stats } from "node:fs";
import { basename, dirname } from "node:path";
import { entryAt } from "./resolve-in-root.ts";

export interface LayerEntry {
  /** Where the entry is on the node. */
  readonly file: string;
  readonly stats: Stats;
}

/**
 * Looks up paths in an overlay's lower layers as the kernel will merge them. Each path is read once, and only in the
 * layers that have its folder, so make a new one for each container.
 */
export class LowerLayers {
  private readonly found = new Map<string, readonly LayerEntry[]>();

  /** The overlay is mounted at `top`. `folders` are its layers, from the top down. */
  constructor(
    private readonly top: string,
    private readonly folders: readonly string[],
  ) {}

  /** What shows at a normalized path below the top. No link on the way is followed. */
  at(path: string): LayerEntry | undefined {
    return this.entriesAt(path)[0];
  }

  /** The entries from the top down, as far as the first that is not a folder, such as a whiteout. */
  private entriesAt(path: string): readonly LayerEntry[] {
    const known = this.found.get(path);
    if (known) return known;
    const entries: LayerEntry[] = [];
    for (const folder of this.foldersAt(dirname(path))) {
      const file = `${folder}/${basename(path)}`;
      const stats = entryAt(file);
      if (stats) entries.push({ file, stats });
      if (stats && !stats.isDirectory()) break;
    }
    this.found.set(path, entries);
    return entries;
  }

  private foldersAt(path: string): readonly string[] {
    if (path === this.top) return this.folders;
    return this.entriesAt(path).flatMap(({ file, stats }) => (stats.isDirectory() ? file : []));
  }
}
