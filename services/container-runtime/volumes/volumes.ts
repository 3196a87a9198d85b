import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type { Volume, VolumeFile } from "#proto/node";
import { refusal, RpcCode, RpcError } from "#transport/rpc";
import { checkedName, checkedParts } from "../files/checked-paths.ts";
import { projectedAccess, setOwnership, type Ownership, type SetAccess } from "./ownership.ts";
import type { StoredVolume, VolumePlugin } from "./volume-plugin.ts";

/** The link to the current version of the files. Programs that reload their configuration watch for this name. */
const DATA_LINK = "..data";

/** A pod's volumes, as folders on the node's disk. */
export class Volumes {
  private readonly ephemeral = new Map<string, StoredVolume & { version: number; names: Set<string> }>();
  private readonly inMemory = new Map<string, StoredVolume>();
  private readonly persistent = new Map<string, StoredVolume>();
  private readonly owned = new Set<string>();

  constructor(
    private readonly folder: string,
    private readonly node: {
      readonly volumePlugins: readonly VolumePlugin[];
      readonly hasFileOwners: boolean;
    },
  ) {}

  get(name: string): StoredVolume {
    const volume = this.ephemeral.get(name) ?? this.inMemory.get(name) ?? this.persistent.get(name);
    if (!volume) throw refusal(`the pod has no volume "${name}"`);
    return volume;
  }

  /** The name and folder of each volume on the disk that containers write to and that is deleted with the pod. */
  emptyDirs(): [string, string][] {
    return [...this.ephemeral].flatMap(([name, { folder, isProjected }]) =>
      isProjected ? [] : [[name, folder]],
    );
  }

  put(volume: Volume): void {
    for (const plugin of this.node.volumePlugins) {
      const stored = plugin(volume);
      if (!stored) continue;
      this.persistent.set(volume.name, stored);
      return;
    }
    this.putEphemeral(volume);
  }

  /** Adds an emptyDir in memory, whose folder the pod's sandbox has made and will remove. */
  putInMemory(name: string, folder: string): void {
    this.inMemory.set(name, { folder, isProjected: false, isInMemory: true });
  }

  /** Gives a volume that containers write to its owners. Call it after `put`. */
  async setOwnership(name: string, ownership: Ownership): Promise<void> {
    const volume = this.get(name);
    if (!this.node.hasFileOwners || volume.isProjected || this.owned.has(name)) return;
    await setOwnership(volume, ownership);
    // A large volume can take longer than the agent waits, and its next call must not start again.
    if (this.persistent.has(name)) this.owned.add(name);
  }

  private putEphemeral({ name, files, ownership }: Volume): void {
    const folder = join(this.folder, checkedName("volume name", name));
    const volume = this.ephemeral.get(name) ?? { folder, isProjected: !!files, version: 0, names: new Set() };
    if (volume.isProjected !== !!files) {
      throw new RpcError(RpcCode.INVALID_ARGUMENT, `volume "${name}" cannot change its kind`);
    }
    const isNew = mkdirSync(folder, { recursive: true }) !== undefined;
    const setAccess = projectedAccess(this.node.hasFileOwners, ownership?.fsGroup ?? undefined);
    if (isNew) chmodSync(folder, 0o777);
    if (files) {
      setAccess(folder, 0o777, "folder");
      volume.names = replaceFiles(folder, files.files, volume, setAccess);
      volume.version++;
    }
    this.ephemeral.set(name, volume);
  }
}

function writeFiles(folder: string, files: readonly VolumeFile[], setAccess: SetAccess): Set<string> {
  const names = new Set<string>();
  const makeFolder = (path: string): void => {
    if (existsSync(path)) return;
    makeFolder(dirname(path));
    mkdirSync(path);
    setAccess(path, 0o755, "folder");
  };
  makeFolder(folder);
  for (const { path, content, mode } of files) {
    const parts = checkedParts("the file path", path);
    if (parts[0] === undefined || parts[0].startsWith("..")) {
      throw new RpcError(RpcCode.INVALID_ARGUMENT, `${JSON.stringify(path)} is not a valid file path`);
    }
    const file = join(folder, ...parts);
    makeFolder(dirname(file));
    writeFileSync(file, content);
    setAccess(file, mode & 0o777 || 0o644, "file");
    names.add(parts[0]);
  }
  return names;
}

/**
 * Replaces a volume's files atomically, as pkg/volume/util/atomic_writer.go does. Each name links through
 * DATA_LINK to a complete version, so one rename changes every file at once.
 */
function replaceFiles(
  folder: string,
  files: readonly VolumeFile[],
  before: { readonly version: number; readonly names: ReadonlySet<string> },
  setAccess: SetAccess,
): Set<string> {
  const remove = (name: string): void => {
    // `rmSync` is slow to find that there is nothing to remove, as in every new pod's token volume.
    const path = join(folder, name);
    if (lstatSync(path, { throwIfNoEntry: false })) rmSync(path, { recursive: true, force: true });
  };
  const next = `..${before.version + 1}`;
  // A refused update may have left this folder behind.
  remove(next);
  const names = writeFiles(join(folder, next), files, setAccess);
  symlinkSync(next, join(folder, "..data_tmp"));
  renameSync(join(folder, "..data_tmp"), join(folder, DATA_LINK));
  for (const name of names) {
    if (before.names.has(name)) continue;
    remove(name);
    symlinkSync(join(DATA_LINK, name), join(folder, name));
  }
  for (const name of before.names) if (!names.has(name)) remove(name);
  remove(`..${before.version}`);
  return names;
}
