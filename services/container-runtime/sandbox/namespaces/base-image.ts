// The files that every container of a node starts from: the host's programs, and nothing personal.
import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
} from "node:fs";
import { realpathSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { unsharedIn, USR_LOCAL } from "../../images/usr-local.ts";
import { isWithin } from "../../files/paths.ts";
import { DEFAULT_HOME, type Owner } from "./accounts.ts";
import { LayerPlanner, type HostView, type Layer } from "./layers.ts";
import { hasMountsBelow, parseMountinfo, type HostMount } from "./mount-table.ts";
import {
  findPrivate,
  findPrivateOnce,
  isPublic,
  PrivateHostFiles,
  privateKernelFiles,
} from "./private-files.ts";

const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const EMPTY_FOLDERS = [
  "/proc",
  "/sys",
  "/dev/pts",
  "/dev/shm",
  "/run/lock",
  "/opt",
  "/mnt",
  "/srv",
  "/root",
  DEFAULT_HOME,
];
/** The folders in which servers expect their own subfolders to exist. The host's subfolders are recreated empty. */
const STATE_FOLDERS = ["/var/lib", "/var/log", "/var/cache"];
const LINKS = {
  "/var/run": "../run",
  "/var/lock": "../run/lock",
};

export interface BaseImage {
  readonly view: HostView;
  /**
   * The paths of /usr/local that the image leaves out. Unlike a hidden path, one of these is mounted for a program
   * that needs it.
   */
  readonly omitted: readonly string[];
  /** The layers to mount on a skeleton. */
  readonly layers: readonly Layer[];
}

/** Makes the folders of a root, other than those that come from the host. */
function makeSkeleton(root: string, { uid, gid }: Owner): void {
  const stateFolders = STATE_FOLDERS.filter((folder) => existsSync(folder)).flatMap((folder) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(folder, name)),
  );
  const folders = [...EMPTY_FOLDERS, ...STATE_FOLDERS, ...stateFolders, "/tmp", "/var/tmp"];
  for (const folder of new Set(folders.flatMap((each) => [dirname(each), each]))) {
    mkdirSync(join(root, folder), { recursive: true });
    chownSync(join(root, folder), uid, gid);
  }
  for (const folder of ["/tmp", "/var/tmp"]) chmodSync(join(root, folder), 0o1777);
  for (const [path, target] of Object.entries(LINKS)) symlinkSync(target, join(root, path));
}

/**
 * Copies the public files of /etc, for a host that has files mounted in it, as Docker does. The folder is small,
 * so a copy is cheaper than a mount for each entry.
 */
function copyEtc(copy: string, { hidden }: HostView): void {
  const filter = (path: string): boolean => {
    const stats = lstatSync(path);
    const isOrdinary = stats.isFile() || stats.isDirectory() || stats.isSymbolicLink();
    return isOrdinary && isPublic(path) && !hidden.some((folder) => isWithin(path, folder));
  };
  cpSync("/etc", copy, { recursive: true, verbatimSymlinks: true, filter });
}

/** Folders that stay visible even if they are the user's home, as they can be for a system account. */
const NEVER_HIDDEN = ["/", "/usr/bin", "/usr/sbin"];

export interface BaseImageNeeds {
  readonly needsUsrLocal?: boolean;
  /** Whether the container has the rights of the host's user, and may read files on a manifest's behalf. */
  readonly readsAsHostUser: boolean;
}

export interface BaseImages {
  readonly mounts: readonly HostMount[];
  /** Files in /proc that a container could read if it were the host's user. */
  readonly privateProcFiles: readonly string[];
  readonly privateFiles: PrivateHostFiles;
  /** The lowest layer of a root that is made of the host's folders, with this owner on disk. */
  readonly skeletonFor: (owner: Owner) => string;
  /** If root started the cluster, the first call with `readsAsHostUser` waits for a search for private files. */
  readonly imageFor: (needs: BaseImageNeeds) => Promise<BaseImage>;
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
  const etc = join(folder, "etc");
  const copiesEtc = hasMountsBelow("/etc", mounts);
  if (copiesEtc) copyEtc(etc, { mounts, hidden });
  const system = SYSTEM_FOLDERS.filter((path) => existsSync(path));

  // If root started the cluster, the kernel treats a container with the host user's id as the owner of the system's files.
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
    const layers: Layer[] = copiesEtc ? [{ type: "overlay", path: "/etc", lowers: [etc] }] : [];
    for (const path of copiesEtc ? system : ["/etc", ...system])
      layers.push(...(await planner.layersFor(path)));
    return { view, omitted, layers };
  }

  const images = asyncCache<BaseImage>();
  const searches = asyncCache<string[]>();
  const imageFor: BaseImages["imageFor"] = ({ readsAsHostUser, needsUsrLocal = false }) => {
    // The system's private files belong to root, so containers with any other id cannot read them anyway.
    const isSearched = ownsHost && readsAsHostUser;
    return images(`${isSearched} ${needsUsrLocal}`, () => makeImage(isSearched, needsUsrLocal));
  };
  await imageFor({ readsAsHostUser: false });
  return {
    mounts,
    privateProcFiles,
    privateFiles: new PrivateHostFiles([...system, "/etc"], hidden),
    skeletonFor(owner): string {
      const skeleton = join(folder, `skeleton-${owner.uid}-${owner.gid}`);
      if (!existsSync(skeleton)) makeSkeleton(skeleton, owner);
      return skeleton;
    },
    imageFor,
    privateIn: (path) => searches(path, () => findPrivate([path])),
  };
}
