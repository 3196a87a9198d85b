import { closeSync, fstatSync, mkdirSync, openSync, readlinkSync, realpathSync } from "node:fs";
import { relative } from "node:path";
import { errnoOf } from "#base/errors";
import { isWithin, partsOf } from "../files/paths.ts";

/** Linux's flag for a descriptor that only names a file. Opening a device or a pipe so has no effect. */
const O_PATH = 0o10000000;

export interface VolumePath {
  /** A folder that no pod can replace, free of links. */
  readonly volume: string;
  /** The way from there. It had no links when it was found, but a pod can change that. */
  readonly parts: readonly string[];
  readonly isFolder: boolean;
}

function createIfMissing(path: string, kind: "file" | "folder"): void {
  try {
    // Neither call follows a link in the last part.
    if (kind === "folder") mkdirSync(path);
    else closeSync(openSync(path, "wx"));
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") throw error;
  }
}

/**
 * Finds a path in a volume that a running pod may be changing, and creates what is missing of it.
 * Each step starts from a descriptor known to be inside the volume, so no link leads it out.
 */
export function resolveInVolume(
  volume: string,
  parts: readonly string[],
  kind: "file" | "folder" | "existing",
): VolumePath {
  const top = realpathSync(volume);
  let fd = openSync(top, O_PATH);
  let path = top;
  try {
    for (const [index, part] of parts.entries()) {
      const step = `/proc/self/fd/${fd}/${part}`;
      if (kind !== "existing") createIfMissing(step, index === parts.length - 1 ? kind : "folder");
      const next = openSync(step, O_PATH);
      closeSync(fd);
      fd = next;
      path = readlinkSync(`/proc/self/fd/${fd}`);
      if (!isWithin(path, top)) throw new Error("it leads out of its volume");
    }
    return { volume: top, parts: partsOf(relative(top, path)), isFolder: fstatSync(fd).isDirectory() };
  } catch (error) {
    // The same words whether or not a link's target exists on the host.
    throw new Error(`"${parts.join("/")}" is not a path within its volume`, { cause: error });
  } finally {
    closeSync(fd);
  }
}
