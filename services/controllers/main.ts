import { rm } from "node:fs/promises";
import { join } from "node:path";
import { runClient } from "#component/run-client";
import type { ElectedLaunch } from "#protocol/messages/launch";
import { removeTree } from "#host/remove-tree";
import { start } from "./start.ts";

/** Removes a folder. A container may have left read-only folders in it, which only `removeTree` can remove. */
const removeFolder = (path: string): Promise<void> =>
  rm(path, { recursive: true, force: true }).catch(() => removeTree(path));

runClient<ElectedLaunch>((deps) =>
  start({ ...deps, removeVolume: (folder) => removeFolder(join(deps.launch.volumesDirectory, folder)) }),
);
