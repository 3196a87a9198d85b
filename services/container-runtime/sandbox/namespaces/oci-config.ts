// The configuration that crun starts a container from, in the form of the OCI runtime specification.
import type { IdMapping } from "#host/id-map";
import type { Environment } from "../../images/program.ts";
import type { TerminalSize } from "../sandbox.ts";
import type { Confinement } from "./confinement.ts";
import { seccompProfile, type SeccompProfile } from "./seccomp.ts";

export const DEVICES = ["null", "zero", "full", "random", "urandom", "tty"].map((name) => `/dev/${name}`);

export const PROC_OPTIONS = ["nosuid", "noexec", "nodev"];
const TTY_GID = 5;
// Upstream: pkg/securitycontext/util.go
const inProc = (names: string): string[] => names.split(" ").map((name) => `/proc/${name}`);
const MASKED_PATHS = inProc(
  "asound acpi interrupts kcore keys latency_stats timer_list timer_stats sched_debug scsi",
);
const READ_ONLY_PATHS = inProc("bus fs irq sys sysrq-trigger");

export interface Command {
  readonly argv: readonly string[];
  readonly env: Environment;
  readonly workingDir: string;
  readonly terminalSize?: TerminalSize;
}

export interface OciProcess {
  readonly args: readonly string[];
  readonly env: readonly string[];
  readonly cwd: string;
  readonly terminal: boolean;
  readonly consoleSize?: { readonly height: number; readonly width: number };
  readonly user: { readonly uid: number; readonly gid: number; readonly additionalGids: readonly number[] };
  readonly capabilities: Readonly<Record<string, readonly string[]>>;
  readonly noNewPrivileges: boolean;
}

interface OciNamespace {
  readonly type: "user" | "pid" | "mount" | "cgroup" | "network" | "uts" | "ipc";
  /** The namespace to join. Without a path, a new one is made. */
  readonly path?: string;
}

export interface OciConfig {
  readonly ociVersion: string;
  readonly process: OciProcess;
  readonly root: { readonly path: string; readonly readonly: boolean };
  readonly mounts: readonly {
    destination: string;
    type: string;
    source: string;
    options: readonly string[];
  }[];
  readonly linux: {
    readonly namespaces: readonly OciNamespace[];
    readonly uidMappings: readonly IdMapping[];
    readonly gidMappings: readonly IdMapping[];
    readonly maskedPaths: readonly string[];
    readonly readonlyPaths: readonly string[];
    readonly seccomp: SeccompProfile;
  };
}

/** The files of the namespaces that a container joins. A pod on the node's network has no `net`. */
export type NamespaceFiles = Readonly<Partial<Record<"user" | "pid" | "net" | "uts" | "ipc", string>>>;

export interface ContainerPlan {
  readonly command: Command;
  readonly confinement: Confinement;
  /** The container's root, with its layers and volumes already mounted, and /proc too if it joins a PID namespace. */
  readonly root: string;
  readonly readOnlyRoot: boolean;
  readonly namespaces: NamespaceFiles;
  /** The files in /proc that the host's user, being root, could read. */
  readonly privateProcFiles: readonly string[];
}

/** Describes the main program, or a command that runs beside it. crun would run an undescribed command as root. */
export function ociProcess(
  { argv, env, workingDir, terminalSize }: Command,
  confinement: Confinement,
): OciProcess {
  const { user, noNewPrivileges } = confinement;
  const [all = [], ambient = []] = [confinement.capabilities, confinement.ambientCapabilities].map((names) =>
    names.map((name) => `CAP_${name}`),
  );
  return {
    args: argv,
    env: Object.entries({ HOME: user.home, ...env }).map(([name, value]) => `${name}=${value}`),
    cwd: workingDir,
    terminal: terminalSize !== undefined,
    consoleSize: terminalSize && { height: terminalSize.rows, width: terminalSize.columns },
    user: { uid: user.uid, gid: user.gid, additionalGids: user.groups },
    capabilities: { bounding: all, permitted: all, effective: all, inheritable: ambient, ambient },
    noNewPrivileges,
  };
}

function namespacesOf({
  namespaces: { user, pid, net, uts, ipc },
  confinement,
}: ContainerPlan): OciNamespace[] {
  return [
    { type: "user", path: confinement.joinsPodUsers ? user : undefined },
    { type: "pid", path: pid },
    { type: "mount" },
    { type: "cgroup" },
    ...(net === undefined ? [] : [{ type: "network", path: net } as const]),
    { type: "uts", path: uts },
    { type: "ipc", path: ipc },
  ];
}

function protectedPathsOf(plan: ContainerPlan): Pick<OciConfig["linux"], "maskedPaths" | "readonlyPaths"> {
  // The host's user may be root, who owns the devices and all of /proc.
  if (plan.confinement.mapsHostUser) {
    const maskedPaths = [...new Set([...MASKED_PATHS, ...plan.privateProcFiles])];
    return { maskedPaths, readonlyPaths: ["/proc", ...DEVICES] };
  }
  if (!plan.confinement.masksProc) return { maskedPaths: [], readonlyPaths: [] };
  return { maskedPaths: MASKED_PATHS, readonlyPaths: READ_ONLY_PATHS };
}

export function ociConfig(plan: ContainerPlan): OciConfig {
  const { command, confinement, root, readOnlyRoot } = plan;
  const { uidMappings, gidMappings } = confinement;
  const hasTtyGroup = gidMappings.some(({ containerID, size }) => containerID === 0 && size > TTY_GID);
  const terminals = ["newinstance", "ptmxmode=0666", "mode=0620", ...(hasTtyGroup ? [`gid=${TTY_GID}`] : [])];
  return {
    ociVersion: "1.0.2",
    process: ociProcess(command, confinement),
    root: { path: root, readonly: readOnlyRoot },
    mounts: [
      ...(plan.namespaces.pid === undefined
        ? [{ destination: "/proc", type: "proc", source: "proc", options: PROC_OPTIONS }]
        : []),
      {
        destination: "/dev/pts",
        type: "devpts",
        source: "devpts",
        options: ["nosuid", "noexec", ...terminals],
      },
    ],
    linux: {
      namespaces: namespacesOf(plan),
      uidMappings,
      gidMappings,
      ...protectedPathsOf(plan),
      seccomp: seccompProfile(confinement.seccomp),
    },
  };
}
