// Volumes that outlive their pod.
import { chmodSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { NodePath } from "#proto/node";
import { refusal } from "#transport/rpc";
import { checkedName, checkedParts } from "../files/checked-paths.ts";
import { partsOf } from "../files/paths.ts";
import { ensureBeneath, type Found } from "./resolve-in-volume.ts";

export interface LastingFolders {
  /** What pods see as the node's `/`. */
  readonly nodeRoot: string;
  /** Holds a folder for each provisioned volume of the cluster. */
  readonly provisioned: string;
}

/** What manifests count on finding on any node. Here they are empty. */
const USUAL_FOLDERS = [
  ...["dev", "etc", "home", "mnt", "opt", "proc", "run", "srv", "sys/fs/cgroup", "tmp", "usr", "lib/modules"],
  ...["var/lib/kubelet/pods", "var/log/containers", "var/log/pods", "var/run", "var/tmp"],
];

interface Demand {
  readonly missing: "file" | "folder" | "existing";
  readonly accepts: (found: Found) => boolean;
  readonly noun: string;
}

const FOLDER = { accepts: ({ isFolder }: Found) => isFolder, noun: "a directory" };
const FILE = { accepts: ({ isFolder }: Found) => !isFolder, noun: "a file" };
const UNCHECKED: Demand = { ...FOLDER, missing: "folder", accepts: () => true };

/** By a hostPath's type. */
const DEMANDS = new Map<string, Demand>([
  ["DirectoryOrCreate", { ...FOLDER, missing: "folder" }],
  ["Directory", { ...FOLDER, missing: "existing" }],
  ["FileOrCreate", { ...FILE, missing: "file" }],
  ["File", { ...FILE, missing: "existing" }],
  ["Socket", { ...FILE, missing: "existing", noun: "a socket file" }],
  ["CharDevice", { missing: "existing", accepts: () => false, noun: "a character device" }],
  ["BlockDevice", { missing: "existing", accepts: () => false, noun: "a block device" }],
]);

/** The way from the node's root. Pods share that root and may leave links in it, so no link is trusted. */
export function findOnNode({ nodeRoot }: LastingFolders, { path, type }: NodePath): readonly string[] {
  if (!existsSync(nodeRoot)) {
    for (const folder of USUAL_FOLDERS) mkdirSync(join(nodeRoot, folder), { recursive: true });
  }
  const parts = checkedParts("hostPath", partsOf(path).join("/"));
  const { missing, accepts, noun } = DEMANDS.get(type) ?? UNCHECKED;
  try {
    const found = ensureBeneath(nodeRoot, parts, missing);
    if (accepts(found)) return found.parts;
  } catch {
    // It is missing, or leads off the node: either way the node has no such thing.
  }
  throw refusal(`hostPath type check failed: ${path} is not ${noun}`);
}

/** Its mode is set only once, because a database may insist on its own. */
export function provisionedFolder({ provisioned }: LastingFolders, name: string): string {
  const folder = join(provisioned, checkedName("volume handle", name));
  if (mkdirSync(folder, { recursive: true })) chmodSync(folder, 0o777);
  return folder;
}
