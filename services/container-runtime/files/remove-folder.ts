import { rm } from "node:fs/promises";
import { runTool, shell } from "../processes/tools.ts";

/**
 * Removes a folder, even if a container left parts of it unreadable or nested too deep. Resolves with whether it
 * is gone.
 */
export const removeFolder = (folder: string): Promise<boolean> =>
  rm(folder, { recursive: true, force: true })
    .catch(() => runTool(shell('chmod -R u+rwX "$1" || :; rm -rf "$1"', folder)))
    .then(
      () => true,
      () => false,
    );
