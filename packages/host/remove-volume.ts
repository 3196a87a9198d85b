import { rm } from "node:fs/promises";
import { join } from "node:path";
import { removeTree } from "./remove-tree.ts";

/** Erases a volume's folder. A container may have left read-only folders in it, which only `removeTree` can remove. */
export const volumeRemoverIn =
  (volumesDirectory: string) =>
  (folder: string): Promise<void> => {
    const path = join(volumesDirectory, folder);
    return rm(path, { recursive: true, force: true }).catch(() => removeTree(path));
  };
