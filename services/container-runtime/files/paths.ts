import { rm } from "node:fs/promises";
import { runTool, shell } from "../processes/tools.ts";

export const partsOf = (path: string): string[] => path.split("/").filter((part) => part && part !== ".");

/** Whether `path` is `folder` or lies in it. Both are absolute and normal. */
export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? "/" : `${folder}/`);

/** Removes it even if a container left parts unreadable or nested too deep. Gives whether it is gone. */
export const removeFolder = (folder: string): Promise<boolean> =>
  rm(folder, { recursive: true, force: true })
    .catch(() => runTool(shell('chmod -R u+rwX "$1" || :; rm -rf "$1"', folder)))
    .then(
      () => true,
      () => false,
    );
