// The body of `kubedrill down`.
import { existsSync, readdirSync } from "node:fs";
import { plural } from "#base/words";
import { stopCluster } from "#launcher/stop";
import { removeAbandonedThrowaways } from "#launcher/throwaway-owner";
import type { StateFolder } from "#state/state-folder";
import { releaseStore } from "#state/store-claim";
import { print, remark } from "../output/terminal.ts";
import type { Context } from "./context.ts";

export interface DownFlags {
  readonly keep?: boolean;
  readonly erase?: boolean;
}

const listed = (items: readonly string[]): string => new Intl.ListFormat("en-GB").format(items);

/** What the folder holds besides the objects. */
function filesIn({ volumes }: StateFolder): string[] {
  const count = existsSync(volumes) ? readdirSync(volumes).length : 0;
  return [...(count > 0 ? [plural(count, "volume")] : []), "node disks", "settings", "logs"];
}

export async function takeDown({ cluster, clock }: Context, { keep, erase }: DownFlags): Promise<void> {
  const { name, folder } = cluster;
  const wasRunning = await stopCluster(folder, clock);
  const state = `Cluster ${name} ${wasRunning ? "is down" : "was not running"}.`;
  const files = filesIn(folder);
  const wasKept = !wasRunning && !existsSync(folder.neverKept);

  if (![folder.store, folder.volumes].some((path) => existsSync(path))) {
    folder.clear({ keepData: keep ?? false });
    print(state);
  } else if (keep || (wasKept && !erase)) {
    folder.clear({ keepData: true });
    const hint = keep ? "" : ` To erase them, run ${folder.eraseCommand}.`;
    print(`${state} Its ${listed(["objects", ...files])} are kept.${hint}`);
  } else {
    const problem = await releaseStore(folder, clock);
    if (problem) remark(problem);
    folder.clear({ keepData: false });
    print(`${state} Its ${listed(problem ? files : ["objects", ...files])} are erased.`);
  }
  removeAbandonedThrowaways(clock);
}
