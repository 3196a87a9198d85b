import { lstatSync, mkdirSync, readlinkSync, rmSync, type Stats } from "node:fs";
import { join, posix } from "node:path";
import { errnoOf, UserError } from "#base/errors";

/** As many as containerd follows. */
const MAX_LINKS = 255;

/** A path from the root that passes through no symbolic link, such as "/usr/lib". The root itself is "/". */
export type RealPath = string & { readonly isReal: true };

export const ROOT = "/" as RealPath;

/** The path of an entry of a folder. Only the folder need be real, as no call here follows a path's last part. */
export function childOf(folder: RealPath, name: string): RealPath {
  if (["", ".", ".."].includes(name) || name.includes("/"))
    throw new UserError(`${JSON.stringify(name)} is not a file's name`);
  return posix.join(folder, name) as RealPath;
}

/**
 * A folder that stands for an image's "/". This is the security boundary of unpacking: a layer's paths reach the disk
 * only as RealPaths, which `findFolder` and `makeFolder` build one checked part at a time. They read ".." and
 * symbolic links as a process in the container would, so the kernel never follows a link that a layer made.
 * No other process may change the folder meanwhile.
 */
export class ConfinedRoot {
  /** The last folder that was made, since entries come in the order of their folders. */
  private last: { readonly path: string; readonly real: RealPath } | undefined;

  constructor(private readonly folder: string) {}

  onDisk(path: RealPath): string {
    return join(this.folder, path);
  }

  stat(path: RealPath): Stats | undefined {
    try {
      return lstatSync(this.onDisk(path), { throwIfNoEntry: false });
    } catch (error) {
      if (errnoOf(error) === "ENOTDIR") return undefined;
      throw error;
    }
  }

  remove(path: RealPath): void {
    this.last = undefined;
    rmSync(this.onDisk(path), { recursive: true, force: true });
  }

  /** Where a folder really is. Undefined if there is no such folder. */
  findFolder(path: string): RealPath | undefined {
    return this.walk(path);
  }

  /** Where a folder really is, once it and those above it have been made. `onMade` is told of each new one. */
  makeFolder(path: string, onMade: (folder: RealPath) => void): RealPath {
    if (this.last?.path === path) return this.last.real;
    const real = this.walk(path, onMade);
    if (real === undefined) throw new UserError(`${path} is not a folder`);
    this.last = { path, real };
    return real;
  }

  private walk(path: string, onMade?: (folder: RealPath) => void): RealPath | undefined {
    const rest = path.split("/").reverse();
    let current = ROOT;
    let links = 0;
    for (let name = rest.pop(); name !== undefined; name = rest.pop()) {
      if (name === "" || name === ".") continue;
      if (name === "..") {
        current = posix.dirname(current) as RealPath;
        continue;
      }
      const next = childOf(current, name);
      const stats = this.stat(next);
      if (stats?.isSymbolicLink()) {
        if (++links > MAX_LINKS)
          throw new UserError(`${path} leads through over ${MAX_LINKS} symbolic links`);
        const target = readlinkSync(this.onDisk(next));
        if (target.startsWith("/")) current = ROOT;
        rest.push(...target.split("/").reverse());
        continue;
      }
      if (stats ? !stats.isDirectory() : !onMade) return undefined;
      if (!stats) {
        mkdirSync(this.onDisk(next), 0o700);
        onMade?.(next);
      }
      current = next;
    }
    return current;
  }
}
