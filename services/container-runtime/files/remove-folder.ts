import { lstatSync, readdirSync, unlinkSync } from "node:fs";
import { rmdir, unlink } from "node:fs/promises";
import { runTool, shell } from "../processes/tools.ts";

/** The most entries that the runtime removes itself. The limit enforcer shares its thread, and must not be delayed. */
const MAX_OWN_ENTRIES = 200;

/** Removes the small trees that most pods leave, for a fraction of the CPU time of `fs.rm` or of a new process. */
async function removeSmallTree(top: string): Promise<void> {
  const stats = lstatSync(top, { throwIfNoEntry: false });
  if (!stats) return;
  if (!stats.isDirectory()) return unlink(top);
  const folders = [top];
  const files: string[] = [];
  let count = 0;
  for (const folder of folders) {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (++count > MAX_OWN_ENTRIES) throw new Error("the tree is not small");
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) folders.push(path);
      else if (entry.isFile()) files.push(path);
      else unlinkSync(path);
    }
  }
  // A large file takes long to free, and on a busy disk even a folder takes a millisecond.
  await Promise.all(files.map((file) => unlink(file)));
  for (const folder of folders.reverse()) await rmdir(folder);
}

/**
 * Removes a folder that no container is using, even if one left parts of it unreadable or nested too deep. Resolves
 * with whether it is gone.
 */
export const removeFolder = (folder: string): Promise<boolean> =>
  removeSmallTree(folder)
    .catch(() =>
      runTool(shell('rm -rf "$1" 2>/dev/null || { chmod -R u+rwX "$1" || :; rm -rf "$1"; }', folder)),
    )
    .then(
      () => true,
      () => false,
    );
