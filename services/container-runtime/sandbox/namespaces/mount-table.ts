// The two texts in which mounts are written: the kernel's list of them, and fstab.
import { isWithin } from "../../paths.ts";

export interface HostMount {
  readonly path: string;
  readonly noexec: boolean;
}

export interface FstabEntry {
  readonly source: string;
  readonly target: string;
  readonly type: string;
  readonly options: readonly string[];
}

export function parseMountinfo(text: string): HostMount[] {
  return [...text.matchAll(/^(?:\S+ ){4}([^ ]+) (\S+)/gm)].map(([, path = "", options = ""]) => ({
    path: path.replace(/\\([0-7]{3})/g, (_all, octal: string) => String.fromCharCode(parseInt(octal, 8))),
    noexec: options.split(",").includes("noexec"),
  }));
}

export const hasMountsBelow = (folder: string, mounts: readonly HostMount[]): boolean =>
  mounts.some(({ path }) => path !== folder && isWithin(path, folder));

/** A user namespace may not drop a restriction of the source's mount, so a bind must repeat it. */
export function bindOptions(
  source: string,
  mounts: readonly HostMount[],
  { readOnly, device = false }: { readonly readOnly: boolean; readonly device?: boolean },
): string[] {
  if (!readOnly) return ["bind"];
  const holder = mounts
    .filter(({ path }) => isWithin(source, path))
    .sort((a, b) => a.path.length - b.path.length)
    .at(-1);
  return ["bind", "ro", "nosuid", ...(device ? [] : ["nodev"]), ...(holder?.noexec ? ["noexec"] : [])];
}

const escape = (path: string): string =>
  path.replace(
    /[ \t\n\v\f\r\\#]/g,
    (character) => `\\${character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );

export const formatFstab = (entries: readonly FstabEntry[]): string =>
  entries
    .map(
      ({ source, target, type, options }) =>
        `${escape(source)} ${escape(target)} ${type} ${options.join(",")}\n`,
    )
    .join("");
