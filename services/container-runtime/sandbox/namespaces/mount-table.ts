// Reads the kernel's mountinfo, writes fstab, and checks one against the other.
import { join, relative } from "node:path";
import { isWithin } from "../../files/paths.ts";

export interface HostMount {
  readonly path: string;
  readonly device: string;
  /** The folder of that device's file system which is mounted. */
  readonly root: string;
  readonly options: readonly string[];
}

export interface FstabEntry {
  readonly source: string;
  readonly target: string;
  readonly type: string;
  readonly options: readonly string[];
  /** A folder within which the mounted source must lie. */
  readonly confinedTo?: string;
}

const unescape = (path: string): string =>
  path.includes("\\")
    ? path.replace(/\\([0-7]{3})/g, (_all, octal: string) => String.fromCharCode(parseInt(octal, 8)))
    : path;

/** Parses /proc/PID/mountinfo, which lists the oldest mount first. */
export function parseMountinfo(text: string): HostMount[] {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [, , device = "", root = "", path = "", options = ""] = line.split(" ", 6);
      return { path: unescape(path), device, root: unescape(root), options: options.split(",") };
    });
}

const mountContaining = (file: string, mounts: readonly HostMount[]): HostMount | undefined =>
  mounts
    .filter(({ path }) => isWithin(file, path))
    .sort((a, b) => a.path.length - b.path.length)
    .at(-1);

/**
 * Finds a planned mount that was not made as planned. A running container of the pod can swap a symbolic link into
 * a volume while another's mounts are being made. So this checks facts that no later swap or rename can change:
 * each mount lies in the root, shows nothing outside its volume, and is read-only if it should be.
 */
export function findUnexpectedMount(
  planned: readonly FstabEntry[],
  mounts: readonly HostMount[],
  root: string,
): FstabEntry | undefined {
  const made = mounts.filter(({ path }) => isWithin(path, root));
  return planned.find(({ options, confinedTo }, index) => {
    const mount = made[index];
    if (!mount || (options.includes("ro") && !mount.options.includes("ro"))) return true;
    if (confinedTo === undefined) return false;
    const holder = mountContaining(confinedTo, mounts);
    if (holder?.device !== mount.device) return true;
    return !isWithin(mount.root, join(holder.root, relative(holder.path, confinedTo)));
  });
}

export const hasMountsBelow = (folder: string, mounts: readonly HostMount[]): boolean =>
  mounts.some(({ path }) => path !== folder && isWithin(path, folder));

/**
 * The options of a bind mount. A user namespace may not drop a restriction of the source's mount, so a read-only
 * bind repeats it.
 */
export function bindOptions(
  source: string,
  mounts: readonly HostMount[],
  { readOnly, device = false }: { readonly readOnly: boolean; readonly device?: boolean },
): string[] {
  if (!readOnly) return ["bind"];
  const noexec = mountContaining(source, mounts)?.options.filter((option) => option === "noexec") ?? [];
  return ["bind", "ro", "nosuid", ...(device ? [] : ["nodev"]), ...noexec];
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
