import {
  chmodSync,
  chownSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import type { Stats } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { isWithin, partsOf } from "../../files/paths.ts";
import { resolveInVolume, type VolumePath } from "../../volumes/resolve-in-volume.ts";
import type { Owner } from "./accounts.ts";
import type { Layer } from "./layers.ts";
import { LowerLayers } from "./lower-layers.ts";
import {
  bindOptions,
  findUnexpectedMount,
  formatFstab,
  type FstabEntry,
  type HostMount,
} from "./mount-table.ts";
import { resolveInRoot } from "./resolve-in-root.ts";

type Kind = "file" | "folder";
type Added = Kind | { readonly target: string };

interface Overlay {
  readonly path: string;
  /** The layer above `lowers` that holds what the builder adds. */
  readonly addedFolder: string;
  /** What the builder has added, by path. */
  readonly added: Map<string, Added>;
  readonly lowers: LowerLayers;
  readonly keepsOwners: boolean;
}

/** The storage behind a mount point. */
type Backing = Overlay | ({ readonly path: string } & VolumePath);

export interface RootOptions {
  readonly hostMounts: readonly HostMount[];
  /** The owner on disk of the files and folders that are made in the root. */
  readonly owner: Owner;
  /** A folder for what the container writes: on the node's disk, if that can hold an overlay's layer. */
  readonly disk: string;
}

/** What an overlay has at a path. Something of the host's counts only if it is the folder that is wanted. */
function kindIn(overlay: Overlay, path: string, wanted: Kind): Kind | undefined {
  const added = overlay.added.get(path);
  if (added) return added === "folder" ? "folder" : "file";
  const stats = wanted === "folder" || overlay.keepsOwners ? overlay.lowers.at(path)?.stats : undefined;
  if (stats?.isDirectory()) return "folder";
  return stats && overlay.keepsOwners ? "file" : undefined;
}

/**
 * Lays out one container's root as a list of mounts. Mount points go into a layer of their own beforehand, since an
 * unprivileged user cannot make them in the host's folders afterwards. That layer is in memory, where they are cheap.
 */
export class RootBuilder {
  readonly root: string;
  private readonly disk: string;
  private readonly entries: FstabEntry[] = [];
  private readonly backings: Backing[] = [];
  /** The upper folders that receive the container's writes, and are not on the node's disk. */
  readonly uppersInMemory: string[] = [];

  constructor(
    private readonly folder: string,
    private readonly options: RootOptions,
  ) {
    this.root = join(folder, "root");
    mkdirSync(this.root, { recursive: true });
    mkdirSync(options.disk, { recursive: true });
    this.disk = realpathSync.native(options.disk);
    symlinkSync(this.disk, join(folder, "disk"));
  }

  get fstab(): string {
    return formatFstab(this.entries);
  }

  addLayer(layer: Layer, { readOnly }: { readonly readOnly: boolean }): void {
    if (layer.type === "file") return this.bindWhole(layer.source, layer.path, { readOnly: true });
    if (layer.type === "link") return symlinkSync(layer.target, this.place(layer.path, layer));

    const path = layer.path === "/" ? "/" : this.ensure(layer.path, "folder");
    const own = (name: string): string => `${this.folder}/${this.backings.length}-${name}`;
    const keepsOwners = layer.keepsOwners === true;
    const top = keepsOwners ? lstatSync(`${layer.lowers.at(-1)}/.`) : undefined;
    const added = own("added");
    this.makeFolder(added, top);
    // The options name symbolic links to the host's paths, because a comma or a colon in a path would end it.
    const lowers = layer.lowers.map((lower, index) => {
      symlinkSync(lower, own(`lower${index}`));
      return own(`lower${index}`);
    });
    const access = readOnly ? ["ro"] : this.addWritableLayer(layer.lowers, top);
    this.mount("overlay", path, "overlay", [
      `lowerdir=${[added, ...lowers].join(":")}`,
      "userxattr",
      ...access,
    ]);
    this.backings.push({
      path,
      addedFolder: added,
      added: new Map([[path, "folder"]]),
      lowers: new LowerLayers(path, layer.lowers),
      keepsOwners,
    });
  }

  /** Puts a file in place of whatever the layers have there, even a link. */
  writeFile(path: string, text: string): void {
    const { uid, gid } = this.options.owner;
    const file = this.place(join(this.ensure(dirname(path), "folder"), basename(path)), "file");
    writeFileSync(file, text);
    chownSync(file, uid, gid);
  }

  /** Bind-mounts a file or folder whose path no pod can change. */
  bindWhole(source: string, path: string, access: { readonly readOnly: boolean }): void {
    this.bind(resolveInVolume(source, [], "folder"), path, access);
  }

  bind(found: VolumePath, at: string, access: { readonly readOnly: boolean }): void {
    const path = this.ensure(at, found.isFolder ? "folder" : "file");
    const source = join(found.volume, ...found.parts);
    const options = bindOptions(source, this.options.hostMounts, access);
    const confinedTo = found.parts.length > 0 ? found.volume : undefined;
    this.entries.push({ source, target: join(this.root, path), type: "none", options, confinedTo });
    this.backings.push({ path, ...found });
  }

  mount(source: string, path: string, type: string, options: readonly string[]): void {
    this.entries.push({ source, target: join(this.root, path), type, options });
  }

  /** Creates a path in the container if it is missing, and returns it with symbolic links resolved. */
  ensure(wanted: string, kind: Kind): string {
    const path = resolveInRoot(wanted, (step) => this.linkAt(step));
    if (path === "/" && kind === "file") throw new Error(`cannot mount a file on "${wanted}"`);
    const backing = this.backingOf(path);
    if ("volume" in backing) {
      const { volume, parts } = backing;
      const found = resolveInVolume(volume, [...parts, ...partsOf(relative(backing.path, path))], kind);
      if (parts.some((part, index) => found.parts[index] !== part))
        throw new Error(`${path} leads out of its mount`);
      return join(backing.path, ...found.parts.slice(parts.length));
    }
    const existing = kindIn(backing, path, kind);
    if (existing && existing !== kind) {
      throw new Error(`cannot put a ${kind} at "${wanted}": ${kind === "folder" ? "not" : "is"} a directory`);
    }
    if (!existing && kind === "folder") this.makeFolder(this.place(path, kind));
    if (!existing && kind === "file") writeFileSync(this.place(path, kind), "");
    return path;
  }

  /** Throws unless the container's mounts are those of `fstab`. */
  verify(mounts: readonly HostMount[]): void {
    const unexpected = findUnexpectedMount(this.entries, mounts, this.root);
    if (unexpected)
      throw new Error(`/${relative(this.root, unexpected.target)} changed while it was being mounted`);
  }

  /** Makes the folders that receive the next overlay's writes, and gives the mount options that name them. */
  private addWritableLayer(lowers: readonly string[], top?: Stats): string[] {
    // The kernel refuses an upper folder that lies within a lower one.
    const isOnDisk = !lowers.some((lower) => isWithin(this.disk, lower));
    const [upper = "", work = ""] = ["upper", "work"].map((name) =>
      join(this.folder, isOnDisk ? "disk" : "", `${this.backings.length}-${name}`),
    );
    mkdirSync(work);
    this.makeFolder(upper, top);
    if (!isOnDisk) this.uppersInMemory.push(upper);
    // Without `volatile`, the end of a container would wait until the whole disk is synced.
    return [`upperdir=${upper}`, `workdir=${work}`, "volatile"];
  }

  private backingOf(path: string): Backing {
    const backing = this.backings.findLast((candidate) => isWithin(path, candidate.path));
    if (!backing) throw new Error("the root must be the first layer");
    return backing;
  }

  private linkAt(path: string): string | undefined {
    const backing = this.backingOf(path);
    if ("volume" in backing) return undefined;
    const added = backing.added.get(path);
    if (added) return typeof added === "string" ? undefined : added.target;
    const entry = backing.lowers.at(path);
    return entry?.stats.isSymbolicLink() ? readlinkSync(entry.file) : undefined;
  }

  /** Makes a folder with the owner and mode of the one that it will cover, if there is one to keep. */
  private makeFolder(folder: string, covered?: Stats): void {
    const { uid, gid } = covered ?? this.options.owner;
    mkdirSync(folder);
    chownSync(folder, uid, gid);
    if (covered) chmodSync(folder, covered.mode);
  }

  /** Notes what the caller is about to add to a path's overlay, makes the folders above it, and gives its place. */
  private place(path: string, entry: Added): string {
    const backing = this.backingOf(path);
    if ("volume" in backing) throw new Error(`${path} lies in a volume`);
    if (path === backing.path) throw new Error(`${path} is a directory`);
    const parent = dirname(path);
    if (backing.added.get(parent) !== "folder") {
      if (kindIn(backing, parent, "folder") === "file") throw new Error(`${parent} is not a directory`);
      const covered = backing.keepsOwners ? backing.lowers.at(parent)?.stats : undefined;
      this.makeFolder(this.place(parent, "folder"), covered);
    }
    backing.added.set(path, entry);
    return backing.addedFolder + (backing.path === "/" ? path : path.slice(backing.path.length));
  }
}
