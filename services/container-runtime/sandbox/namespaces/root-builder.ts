import { existsSync, lstatSync, mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import type { BigIntStats } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isWithin, partsOf } from "../../paths.ts";
import { ensureBeneath, type Found } from "../../volumes/beneath.ts";
import type { Layer } from "./layers.ts";
import { bindOptions, formatFstab, type FstabEntry, type HostMount } from "./mount-table.ts";
import { linkTargetOf, resolveInRoot } from "./resolve-in-root.ts";

/** What is mounted at a path: an overlay's folders from the upper one down, or else a volume. */
type Backing = { readonly path: string } & (
  { readonly stack: readonly string[] } | { readonly volume: string }
);

/**
 * Lays out one container's root as a list of mounts. Mount points go into the overlays' upper
 * folders beforehand, since an unprivileged user cannot make them in the host's folders afterwards.
 */
export class RootBuilder {
  readonly root: string;
  private readonly entries: FstabEntry[] = [];
  private readonly backings: Backing[] = [];
  private readonly expected = new Map<string, BigIntStats>();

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

  addLayer(layer: Layer, { readOnly }: { readonly readOnly: boolean }): void {
    if (layer.type === "file") return this.bindFile(layer.source, layer.path, { readOnly: true });
    if (layer.type === "link") return symlinkSync(layer.target, this.upperFor(layer.path));

    const path = layer.path === "/" ? "/" : this.ensure(layer.path, "folder");
    const own = (name: string): string => join(this.folder, `${this.backings.length}-${name}`);
    for (const name of ["upper", "work"]) mkdirSync(own(name));
    // Links stand in for the host's paths, in which a comma or a colon would end the option.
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

  bindFile(source: string, path: string, access: { readonly readOnly: boolean }): void {
    this.bind({ path: source, stats: statSync(source, { bigint: true }) }, path, access);
  }

  bind(source: Found, at: string, access: { readonly readOnly: boolean }): void {
    const path = this.ensure(at, source.stats.isDirectory() ? "folder" : "file");
    this.mount(source.path, path, "none", bindOptions(source.path, this.hostMounts, access));
    this.backings.push({ path, volume: source.path });
    for (const covered of this.expected.keys()) if (isWithin(covered, path)) this.expected.delete(covered);
    this.expected.set(path, source.stats);
  }

  /** Read-only, so that it can be used but not given to another owner or mode. */
  bindDevice(device: string, path: string): void {
    this.mount(device, path, "none", bindOptions(device, this.hostMounts, { readOnly: true, device: true }));
  }

  mount(source: string, path: string, type: string, options: readonly string[]): void {
    this.entries.push({ source, target: join(this.root, path), type, options });
  }

  /** Makes the path exist in the container, and gives it free of links. */
  ensure(wanted: string, kind: "file" | "folder"): string {
    const path = resolveInRoot(wanted, (step) => this.linkAt(step));
    if (path === "/" && kind === "file") throw new Error(`cannot mount a file on "${wanted}"`);
    const backing = this.backingOf(path);
    if ("volume" in backing) {
      const found = ensureBeneath(backing.volume, partsOf(relative(backing.path, path)), kind);
      return join(backing.path, relative(backing.volume, found.path));
    }
    const upper = this.upperFor(path);
    if (kind === "folder") mkdirSync(upper, { recursive: true });
    else writeFileSync(upper, "");
    return path;
  }

  /**
   * A running container of the pod could have swapped a link into a volume while the mounts were
   * made. So before anything runs, each must hold the very file that was chosen for it.
   */
  verify(mountedRoot: string): void {
    for (const [path, { dev, ino }] of this.expected) {
      const isDirect = resolveInRoot(path, (step) => linkTargetOf(join(mountedRoot, step))) === path;
      const stats = isDirect ? lstatSync(join(mountedRoot, path), { bigint: true }) : undefined;
      if (stats?.dev !== dev || stats.ino !== ino)
        throw new Error(`${path} changed while it was being mounted`);
    }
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
