// The file systems in memory that pods write to. Each is a tmpfs of its own, so that a write beyond its size fails
// and so that one call measures it.
import { chmodSync, chownSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeFolder } from "../../files/remove-folder.ts";
import { usedBytesOf } from "../../limits/memory-folders.ts";
import { runTool } from "../../processes/tools.ts";
import type { Owner } from "./accounts.ts";
import { formatFstab } from "./mount-table.ts";

/** containerd's options for a pod's /dev/shm. */
const SHM_OPTIONS = ["nosuid", "nodev", "noexec", "size=64m"];
/** How many are mounted at a time. Every pod needs one, and a call of `mount` for each would slow every start. */
const SHM_BATCH = 8;
const MODE = 0o1777;

/** A tmpfs that is in use. */
export interface MemoryMount {
  readonly folder: string;
  /** Frees its memory. Call it once no container has it. */
  release(): Promise<void>;
}

/** Other containers' mount namespaces have copies of the mount, so an unmount alone would not free its files. */
async function empty(folder: string): Promise<boolean> {
  chmodSync(folder, MODE);
  const removed = await Promise.all(readdirSync(folder).map((name) => removeFolder(join(folder, name))));
  return removed.every(Boolean) && usedBytesOf(folder) === 0;
}

export class MemoryMounts {
  private readonly freeShm: string[] = [];
  private refill?: Promise<void>;
  private count = 0;

  /** `folder` is in the node's scratch space, which the next runtime drops with all that is mounted in it. */
  constructor(
    private readonly folder: string,
    private readonly owner: Owner,
  ) {}

  /** Gives an empty /dev/shm. */
  async sharedMemory(): Promise<MemoryMount> {
    let folder = this.freeShm.pop();
    for (; folder === undefined; folder = this.freeShm.pop()) await this.refillShm();
    const taken = folder;
    chownSync(taken, this.owner.uid, this.owner.gid);
    return {
      folder: taken,
      release: async () => ((await empty(taken)) ? void this.freeShm.push(taken) : unmount(taken)),
    };
  }

  /** Prepares for the next `sharedMemory` in the background. A failure is left for that to report. */
  preallocate(): void {
    if (this.freeShm.length === 0) this.refillShm().catch(() => {});
  }

  /** `source` is the name that `df` shows. */
  async ofSize(bytes: number, source = "tmpfs"): Promise<MemoryMount> {
    const [folder = ""] = await this.mount(1, source, [`size=${Math.ceil(bytes)}`]);
    return { folder, release: () => empty(folder).then(() => unmount(folder)) };
  }

  private refillShm(): Promise<void> {
    this.refill ??= this.mount(SHM_BATCH, "shm", SHM_OPTIONS)
      .then((folders) => void this.freeShm.push(...folders))
      .finally(() => (this.refill = undefined));
    return this.refill;
  }

  private async mount(count: number, source: string, options: readonly string[]): Promise<string[]> {
    const targets = Array.from({ length: count }, () => join(this.folder, String(++this.count)));
    for (const target of targets) mkdirSync(target, { recursive: true });
    const fstab = `${targets[0]}.fstab`;
    writeFileSync(fstab, formatFstab(targets.map((target) => ({ source, target, type: "tmpfs", options }))));
    await runTool(["mount", "-n", "-c", "-i", "-a", "-T", fstab]).finally(() => removeFolder(fstab));
    return targets;
  }
}

async function unmount(folder: string): Promise<void> {
  await runTool(["umount", "-n", "-c", "-l", folder]);
  await removeFolder(folder);
}
