// The files that every container of a node starts from: the host's programs, and nothing personal.
import { chmodSync, cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { realpathSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Program } from "../../images/program.ts";
import { unsharedIn, USR_LOCAL } from "../../images/usr-local.ts";
import { isWithin } from "../../files/paths.ts";
import { LayerPlanner, type HostView, type Layer } from "./layers.ts";
import { hasMountsBelow, parseMountinfo } from "./mount-table.ts";
import { findPrivate, findPrivateOnce, isPublic, privateKernelFiles } from "./private-files.ts";

export const CONTAINER_UID = 1000;
export const CONTAINER_HOME = "/home/app";
export const DEVICES = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);

const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const EMPTY_FOLDERS = [
  "/proc",
  "/sys",
  "/dev/shm",
  "/run/lock",
  "/opt",
  "/mnt",
  "/srv",
  "/root",
  CONTAINER_HOME,
];
/** The folders in which servers expect their own subfolders to exist. The host's subfolders are recreated empty. */
const STATE_FOLDERS = ["/var/lib", "/var/log", "/var/cache"];
const LINKS = {
  "/var/run": "../run",
  "/var/lock": "../run/lock",
  "/dev/fd": "/proc/self/fd",
  "/dev/stdin": "/proc/self/fd/0",
  "/dev/stdout": "/proc/self/fd/1",
  "/dev/stderr": "/proc/self/fd/2",
};

/**
 * The account files of every container. The host's would name its users, and might send look-ups to daemons that a
 * pod cannot reach.
 */
export const ACCOUNT_FILES = {
  "/etc/passwd": `root:x:0:0:root:/root:/bin/sh
app:x:${CONTAINER_UID}:${CONTAINER_UID}::${CONTAINER_HOME}:/bin/sh
www-data:x:33:33::/var/www:/bin/false
nobody:x:65534:65534::/:/bin/false
`,
  "/etc/group": `root:x:0:\napp:x:${CONTAINER_UID}:\nwww-data:x:33:\nnogroup:x:65534:\n`,
  "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
};

export interface BaseImage {
  readonly view: HostView;
  /**
   * The paths of /usr/local that the image leaves out. Unlike a hidden path, one of these is mounted for a program
   * that needs it.
   */
  readonly omitted: readonly string[];
  /** The layers to mount, beginning with the root. */
  readonly layers: readonly Layer[];
  /** Files in /proc that a container could read only because it runs as the host's root. */
  readonly privateProcFiles: readonly string[];
}

function makeSkeleton(root: string): void {
  const stateFolders = STATE_FOLDERS.filter((folder) => existsSync(folder)).flatMap((folder) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(folder, name)),
  );
  for (const folder of [...EMPTY_FOLDERS, ...STATE_FOLDERS, ...stateFolders, "/tmp", "/var/tmp"]) {
    mkdirSync(join(root, folder), { recursive: true });
  }
  for (const folder of ["/tmp", "/var/tmp"]) chmodSync(join(root, folder), 0o1777);
  for (const [path, target] of Object.entries(LINKS)) symlinkSync(target, join(root, path));
  for (const device of DEVICES) writeFileSync(join(root, device), "");
}

/**
 * Copies the public files of /etc, for a host that has files mounted in it, as Docker does. The folder is small,
 * so a copy is cheaper than a mount for each entry.
 */
function copyEtc(root: string, { hidden }: HostView): void {
  const filter = (path: string): boolean => {
    const stats = lstatSync(path);
    const isOrdinary = stats.isFile() || stats.isDirectory() || stats.isSymbolicLink();
    return isOrdinary && isPublic(path) && !hidden.some((folder) => isWithin(path, folder));
  };
  cpSync("/etc", join(root, "etc"), { recursive: true, verbatimSymlinks: true, filter });
}

/** Folders that stay visible even if they are the user's home, as they can be for a system account. */
const NEVER_HIDDEN = ["/", "/usr/bin", "/usr/sbin"];

export interface BaseImages {
  /**
   * Gives the base image for a program. If root started the cluster, the first call for a program other than the
   * stand-in waits for a search for private files.
   */
  readonly imageFor: (program: Pick<Program, "hasControlChannel" | "needsUsrLocal">) => Promise<BaseImage>;
  /** Lists the private files in a folder. Each folder is searched only once. */
  readonly privateIn: (folder: string) => Promise<string[]>;
}

/** Makes a cache of promises by key. A failure is not cached, so the next call tries again. */
function asyncCache<T>(): (key: string, make: () => Promise<T>) => Promise<T> {
  const results = new Map<string, Promise<T>>();
  return (key, make) => {
    const result =
      results.get(key) ??
      make().catch((error: unknown) => {
        results.delete(key);
        throw error;
      });
    results.set(key, result);
    return result;
  };
}

/**
 * Prepares a node's base images in `folder`. No container sees the paths in `secrets`. `shared` is a folder that
 * all the cluster's nodes can use.
 */
export async function makeBaseImages(
  folder: string,
  secrets: readonly string[],
  shared: string,
): Promise<BaseImages> {
  const mounts = parseMountinfo(readFileSync("/proc/self/mountinfo", "utf8"));
  const hidden = [
    ...secrets.filter((path) => existsSync(path)).map((path) => realpathSync(path)),
    ...(await findPrivate(["/etc"])),
  ].filter((path) => !NEVER_HIDDEN.includes(path));
  const root = join(folder, "root");
  makeSkeleton(root);
  const copiesEtc = hasMountsBelow("/etc", mounts);
  if (copiesEtc) copyEtc(root, { mounts, hidden });
  const system = SYSTEM_FOLDERS.filter((path) => existsSync(path));

  // If root started the cluster, the kernel treats every container as the owner of the system's files.
  const ownsHost = statSync("/etc").uid === 0;
  const privateProcFiles = ownsHost ? privateKernelFiles("/proc") : [];

  let made = 0;
  async function makeImage(isSearched: boolean, needsUsrLocal: boolean): Promise<BaseImage> {
    const found = isSearched ? await findPrivateOnce(system, USR_LOCAL, join(shared, ".private-files")) : [];
    const view = { mounts, hidden: [...hidden, ...found] };
    const omitted = needsUsrLocal ? unsharedIn() : [USR_LOCAL];
    const planner = new LayerPlanner(join(folder, `masks-${++made}`), {
      mounts,
      hidden: [...view.hidden, ...omitted],
    });
    const layers: Layer[] = [{ type: "overlay", path: "/", lowers: [root] }];
    for (const path of copiesEtc ? system : ["/etc", ...system])
      layers.push(...(await planner.layersFor(path)));
    return { view, omitted, layers, privateProcFiles };
  }

  const images = asyncCache<BaseImage>();
  const searches = asyncCache<string[]>();
  const imageFor: BaseImages["imageFor"] = ({ hasControlChannel, needsUsrLocal = false }) => {
    // The system's private files belong to root, so another user's containers cannot read them anyway. The stand-in
    // reads no file on a manifest's behalf.
    const isSearched = ownsHost && !hasControlChannel;
    return images(`${isSearched} ${needsUsrLocal}`, () => makeImage(isSearched, needsUsrLocal));
  };
  await imageFor({ hasControlChannel: true });
  return { imageFor, privateIn: (path) => searches(path, () => findPrivate([path])) };
}
