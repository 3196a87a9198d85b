import { existsSync, lstatSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin, partsOf } from "../../files/paths.ts";
import { resolveInVolume, type VolumePath } from "../../volumes/resolve-in-volume.ts";
import type { Layer } from "./layers.ts";
import {
  bindOptions,
  findUnexpectedMount,
  formatFstab,
  type FstabEntry,
  type HostMount,
} from "./mount-table.ts";
import { linkTargetOf, resolveInRoot } from "./resolve-in-root.ts";

/** The storage behind a mount point: an overlay's folders from the upper one down, or else a volume. */
type Backing = { readonly path: string } & ({ readonly stack: readonly string[] } | VolumePath);

/** Whether the overlay's layer `folder` has something other than a folder, such as a whiteout, above `file`. */
function isMaskedIn(folder: string, file: string): boolean {
  let above = folder;
  for (const part of partsOf(relative(folder, dirname(file)))) {
    above = join(above, part);
    if (!existsSync(above)) return false;
    if (!lstatSync(above).isDirectory()) return true;
  }
  return false;
}

/**
 * Lays out one container's root as a list of mounts. Mount points go into the overlays' upper
 * folders beforehand, since an unprivileged user cannot make them in the host's folders afterwards.
 */
export class RootBuilder {
  readonly root: string;
  private readonly entries: FstabEntry[] = [];
  private readonly backings: Backing[] = [];

  constructor(
    private readonly folder: string,
    private readonly hostMounts: readonly HostMount[],
  ) {
    this.root = join(folder, "root");
    mkdirSync(this.root, { recursive: true });
  }

  get fstab(): string {
    return formatFstab(this.entries);
  }

  /** The overlays' upper folders, which receive what the container writes to its root. */
  get uppers(): string[] {
    return this.backings.flatMap((backing) => ("stack" in backing ? backing.stack.slice(0, 1) : []));
  }

  addLayer(layer: Layer, { readOnly }: { readonly readOnly: boolean }): void {
    if (layer.type === "file") return this.bindWhole(layer.source, layer.path, { readOnly: true });
    if (layer.type === "link") return symlinkSync(layer.target, this.upperFor(layer.path));

    const path = layer.path === "/" ? "/" : this.ensure(layer.path, "folder");
    const own = (name: string): string => join(this.folder, `${this.backings.length}-${name}`);
    for (const name of ["upper", "work"]) mkdirSync(own(name));
    // The option names symbolic links to the host's paths, because a comma or a colon in a path would end it.
    const lowers = layer.lowers.map((lower, index) => {
      symlinkSync(lower, own(`lower${index}`));
      return own(`lower${index}`);
    });
    const folders = [`lowerdir=${lowers.join(":")}`, `upperdir=${own("upper")}`, `workdir=${own("work")}`];
    this.mount("overlay", path, "overlay", [...folders, "userxattr", ...(readOnly ? ["ro"] : [])]);
    this.backings.push({ path, stack: [own("upper"), ...layer.lowers] });
  }

  /** Puts a file in place of whatever the layers have there, even a link. */
  writeFile(path: string, text: string): void {
    writeFileSync(this.upperFor(path), text);
  }

  /** Bind-mounts a file or folder whose path no pod can change. */
  bindWhole(source: string, path: string, access: { readonly readOnly: boolean }): void {
    this.bind(resolveInVolume(source, [], "folder"), path, access);
  }

  bind(found: VolumePath, at: string, access: { readonly readOnly: boolean }): void {
    const path = this.ensure(at, found.isFolder ? "folder" : "file");
    const source = join(found.volume, ...found.parts);
    const options = bindOptions(source, this.hostMounts, access);
    const confinedTo = found.parts.length > 0 ? found.volume : undefined;
    this.entries.push({ source, target: join(this.root, path), type: "none", options, confinedTo });
    this.backings.push({ path, ...found });
  }

  /** Bind-mounts a device read-only, so that the container can use it but cannot change its owner or mode. */
  bindDevice(device: string, path: string): void {
    this.mount(device, path, "none", bindOptions(device, this.hostMounts, { readOnly: true, device: true }));
  }

  mount(source: string, path: string, type: string, options: readonly string[]): void {
    this.entries.push({ source, target: join(this.root, path), type, options });
  }

  /** Creates a path in the container if it is missing, and returns it with symbolic links resolved. */
  ensure(wanted: string, kind: "file" | "folder"): string {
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
    const upper = this.upperFor(path);
    const existing = statSync(upper, { throwIfNoEntry: false });
    if (existing && existing.isDirectory() !== (kind === "folder")) {
      throw new Error(`cannot put a ${kind} at "${wanted}": ${kind === "folder" ? "not" : "is"} a directory`);
    }
    if (kind === "folder") mkdirSync(upper, { recursive: true });
    else writeFileSync(upper, "");
    return path;
  }

  /** Throws unless the container's mounts are those of `fstab`. */
  verify(mounts: readonly HostMount[]): void {
    const unexpected = findUnexpectedMount(this.entries, mounts, this.root);
    if (unexpected)
      throw new Error(`/${relative(this.root, unexpected.target)} changed while it was being mounted`);
  }

  private backingOf(path: string): Backing {
    const backing = this.backings.findLast((candidate) => isWithin(path, candidate.path));
    if (!backing) throw new Error("the root must be the first layer");
    return backing;
  }

  private linkAt(path: string): string | undefined {
    const backing = this.backingOf(path);
    if ("volume" in backing) return undefined;
    for (const folder of backing.stack) {
      const file = join(folder, relative(backing.path, path));
      const target = linkTargetOf(file);
      if (target !== undefined || existsSync(file)) return target;
      if (isMaskedIn(folder, file)) return undefined;
    }
    return undefined;
  }

  private upperFor(path: string): string {
    const backing = this.backingOf(path);
    if ("volume" in backing) throw new Error(`${path} lies in a volume`);
    const upper = join(backing.stack[0] ?? "", relative(backing.path, path));
    mkdirSync(dirname(upper), { recursive: true });
    return upper;
  }
}
