// `kubedrill down`: stops a cluster, and keeps or erases its data.
import { existsSync, readdirSync } from "node:fs";
import type { CommandDeps } from "#client/handle";
import { releaseStore } from "#state/store-claim";
import { stopCluster } from "./stop-cluster.ts";
import { removeAbandonedThrowaways } from "./throwaway-owner.ts";

export interface DownFlags {
  readonly keep?: boolean;
  readonly erase?: boolean;
}

export interface DownResult {
  readonly wasRunning: boolean;
  /** `files-erased` means that the objects are still in the user's etcd, which could not be reached. */
  readonly data: "none" | "kept" | "erased" | "files-erased";
  /** How many volumes the cluster had. */
  readonly volumeCount: number;
}

/** Data that an earlier `down` kept is erased only with `erase`. */
export async function takeDown(
  { cluster: { folder }, clock, remark }: CommandDeps,
  { keep = false, erase }: DownFlags,
): Promise<DownResult> {
  const wasRunning = await stopCluster(folder, clock);
  const volumeCount = existsSync(folder.volumes) ? readdirSync(folder.volumes).length : 0;
  const wasKept = !wasRunning && !existsSync(folder.neverKept);

  let data: DownResult["data"];
  if (![folder.store, folder.volumes].some((path) => existsSync(path))) {
    folder.clear({ keepData: keep });
    data = "none";
  } else if (keep || (wasKept && !erase)) {
    folder.clear({ keepData: true });
    data = "kept";
  } else {
    const problem = await releaseStore(folder, clock);
    if (problem) remark(problem);
    folder.clear({ keepData: false });
    data = problem ? "files-erased" : "erased";
  }
  removeAbandonedThrowaways(clock);
  return { wasRunning, data, volumeCount };
}
