// The files that every container of a node starts from: the host's programs, and nothing personal.
import { chmodSync, cpSync, existsSync, lstatSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { realpathSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isWithin } from "../../paths.ts";
import { runTool, shell } from "../../processes/tools.ts";
import { LayerMaker, type HostView, type Layer } from "./layers.ts";
import { hasMountsBelow, parseMountinfo } from "./mount-table.ts";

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
/** Servers expect their folders in these to exist. They get them empty. */
const STATE_FOLDERS = ["/var/lib", "/var/log", "/var/cache"];
const LINKS = {
  "/var/run": "../run",
  "/var/lock": "../run/lock",
  "/dev/fd": "/proc/self/fd",
  "/dev/stdin": "/proc/self/fd/0",
  "/dev/stdout": "/proc/self/fd/1",
  "/dev/stderr": "/proc/self/fd/2",
};

/** The host's own would name its users, and may send look-ups to daemons that a pod cannot reach. */
export const ACCOUNT_FILES = {
  "/etc/passwd": `root:x:0:0:root:/root:/bin/sh
app:x:${CONTAINER_UID}:${CONTAINER_UID}::${CONTAINER_HOME}:/bin/sh
www-data:x:33:33::/var/www:/bin/false
nobody:x:65534:65534::/:/bin/false
`,
  "/etc/group": `root:x:0:\napp:x:${CONTAINER_UID}:\nwww-data:x:33:\nnogroup:x:65534:\n`,
  "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
};

// Walking all of /usr would take a second or more, and it holds no settings below this depth.
const FIND_PRIVATE = `private() { find "$@" ! -type l ! -perm -o=r -prune -print0 2>/dev/null || :; }
  private /etc /usr/etc /usr/local/etc; private /usr -maxdepth 3`;

export interface BaseImage {
  readonly view: HostView;
  /** The first is the root. */
  readonly layers: readonly Layer[];
  /** Files in /proc that a container could read only because it runs as the host's root. */
  readonly privateProcFiles: readonly string[];
}

const isPublic = (path: string): boolean => (lstatSync(path).mode & 0o004) !== 0;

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

/** Inside another container /etc has files mounted in it. It is small, so a copy beats a mount per entry. */
function copyEtc(root: string, { hidden }: HostView): void {
  const filter = (path: string): boolean => {
    const stats = lstatSync(path);
    const isOrdinary = stats.isFile() || stats.isDirectory() || stats.isSymbolicLink();
    return isOrdinary && isPublic(path) && !hidden.some((folder) => isWithin(path, folder));
  };
  cpSync("/etc", join(root, "etc"), { recursive: true, verbatimSymlinks: true, filter });
}

export async function makeBaseImage(folder: string, secrets: readonly string[]): Promise<BaseImage> {
  // Where the host's root started the cluster, the kernel takes every container for these files' owner.
  const ownsHost = statSync("/etc").uid === 0;
  const privateFiles = ownsHost ? (await runTool(shell(FIND_PRIVATE))).split("\0").filter(Boolean) : [];
  const view = {
    mounts: parseMountinfo(readFileSync("/proc/self/mountinfo", "utf8")),
    hidden: [
      ...secrets.filter((path) => existsSync(path)).map((path) => realpathSync(path)),
      ...privateFiles,
    ].filter(
      // The home of a system account can be / or /usr/sbin.
      (path) => !["/", "/usr/bin", "/usr/sbin"].includes(path),
    ),
  };

  const root = join(folder, "root");
  makeSkeleton(root);
  const maker = new LayerMaker(join(folder, "masks"), view);
  const layers: Layer[] = [{ type: "overlay", path: "/", lowers: [root] }];
  if (hasMountsBelow("/etc", view.mounts)) copyEtc(root, view);
  else layers.push(...(await maker.show("/etc")));
  for (const path of SYSTEM_FOLDERS) if (existsSync(path)) layers.push(...(await maker.show(path)));

  const privateProcFiles = readdirSync("/proc", { withFileTypes: true })
    .filter((entry) => ownsHost && entry.isFile())
    .map(({ name }) => join("/proc", name))
    .filter((path) => !isPublic(path));
  return { view, layers, privateProcFiles };
}
