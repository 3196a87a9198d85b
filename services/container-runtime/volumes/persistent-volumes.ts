// Volumes that outlive their pod.
import { chmodSync, chownSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { ownerOnDisk } from "#host/id-map";
import type { NodePath } from "#proto/node";
import { refusal } from "#transport/rpc";
import { checkedName, checkedParts } from "../files/checked-paths.ts";
import { partsOf } from "../files/paths.ts";
import { resolveInVolume, type VolumePath } from "./resolve-in-volume.ts";
import type { VolumePlugin } from "./volume-plugin.ts";

/** The folders that manifests expect on any node. Here they are empty. */
const USUAL_FOLDERS = [
  ...["dev", "etc", "home", "mnt", "opt", "proc", "run", "srv", "sys/fs/cgroup", "tmp", "usr", "lib/modules"],
  ...["var/lib/kubelet/pods", "var/log/containers", "var/log/pods", "var/run", "var/tmp"],
];

interface HostPathType {
  readonly missing: "file" | "folder" | "existing";
  readonly accepts: (found: VolumePath) => boolean;
  readonly noun: string;
}

const FOLDER = { accepts: ({ isFolder }: VolumePath) => isFolder, noun: "a directory" };
const FILE = { accepts: ({ isFolder }: VolumePath) => !isFolder, noun: "a file" };
const UNCHECKED: HostPathType = { ...FOLDER, missing: "folder", accepts: () => true };

/** The checks for each `type` of hostPath volume. See pkg/volume/hostpath/host_path.go. */
const HOST_PATH_TYPES = new Map<string, HostPathType>([
  ["DirectoryOrCreate", { ...FOLDER, missing: "folder" }],
  ["Directory", { ...FOLDER, missing: "existing" }],
  ["FileOrCreate", { ...FILE, missing: "file" }],
  ["File", { ...FILE, missing: "existing" }],
  ["Socket", { ...FILE, missing: "existing", noun: "a socket file" }],
  ["CharDevice", { missing: "existing", accepts: () => false, noun: "a character device" }],
  ["BlockDevice", { missing: "existing", accepts: () => false, noun: "a block device" }],
]);

/**
 * Resolves a hostPath within the node's root. Pods share that root and may leave symbolic links in it, so no link
 * is trusted.
 */
function findOnNode(nodeRoot: string, { path, type }: NodePath): readonly string[] {
  const parts = checkedParts("hostPath", partsOf(path).join("/"));
  const { missing, accepts, noun } = HOST_PATH_TYPES.get(type) ?? UNCHECKED;
  try {
    const found = resolveInVolume(nodeRoot, parts, missing);
    if (accepts(found)) return found.parts;
  } catch {
    // The path is missing, or leads out of the node's root. Either way the check fails.
  }
  throw refusal(`hostPath type check failed: ${path} is not ${noun}`);
}

function makeNodeRoot(nodeRoot: string, hasFileOwners: boolean): void {
  mkdirSync(nodeRoot, { recursive: true });
  if (hasFileOwners) chownSync(nodeRoot, ownerOnDisk(0), ownerOnDisk(0));
  for (const folder of USUAL_FOLDERS) resolveInVolume(nodeRoot, partsOf(folder), "folder");
  for (const folder of ["tmp", "var/tmp"]) chmodSync(join(nodeRoot, folder), 0o1777);
}

/** Serves `hostPath` volumes from `nodeRoot`, the folder that pods see as the node's `/`. */
export function hostPathPlugin(nodeRoot: string, hasFileOwners: boolean): VolumePlugin {
  return ({ nodePath, readOnly }) => {
    if (!nodePath) return undefined;
    if (!existsSync(nodeRoot)) makeNodeRoot(nodeRoot, hasFileOwners);
    return { folder: nodeRoot, parts: findOnNode(nodeRoot, nodePath), isProjected: false, readOnly };
  };
}

/** Serves provisioned PersistentVolumes from `volumesFolder`, which all nodes share and which has a folder for each. */
export function provisionedVolumePlugin(volumesFolder: string): VolumePlugin {
  return ({ clusterFolder, readOnly }) => {
    if (!clusterFolder) return undefined;
    const folder = join(volumesFolder, checkedName("volume handle", clusterFolder));
    // The mode is set only once, because a database may insist on its own.
    const isNew = mkdirSync(folder, { recursive: true }) !== undefined;
    if (isNew) chmodSync(folder, 0o777);
    return { folder, isProjected: false, readOnly };
  };
}
