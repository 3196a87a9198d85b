// The interfaces between the runtime and each way of isolating containers.
import type { Socket } from "node:net";
import type { Duplex, Readable, Writable } from "node:stream";
import type { ResourcesInit, SandboxSpec, SecurityContextInit } from "#proto/node";
import type { Environment, Program } from "../images/program.ts";
import type { CgroupFiles } from "../limits/cgroup-files.ts";
import type { ChildEnd } from "../processes/pipes.ts";
import type { StoredVolume, VolumePlugin } from "../volumes/volume-plugin.ts";

/** The descriptor on which the stand-in finds its control channel. */
export const CONTROL_FD = 3;

export interface VolumeMount {
  readonly name: string;
  readonly volume: StoredVolume;
  readonly subPath: readonly string[];
  readonly path: string;
  readonly readOnly: boolean;
}

export interface TerminalSize {
  readonly columns: number;
  readonly rows: number;
}

/** The descriptors that a program starts with. One that is absent is /dev/null, or else the terminal. */
export interface Stdio {
  readonly input?: ChildEnd["stdio"];
  readonly output?: ChildEnd["stdio"];
  readonly errors?: ChildEnd["stdio"];
  /** The program's controlling terminal, as the isolator's `openTerminal` describes it. */
  readonly terminal?: {
    /** The terminal's device, or the socket to send a new terminal to. */
    readonly path: string;
    readonly size: TerminalSize;
    /** Resolves once a terminal that was sent to the socket is being relayed. */
    readonly isOpen?: Promise<unknown>;
  };
}

/** A terminal for one program. */
export interface Terminal {
  readonly stdio: Stdio;
  /** Closes the runtime's copies of `stdio`. Call it once the program has its own. */
  readonly closeChildEnds: () => void;
  readonly input: Writable;
  readonly output: Readable;
  readonly resize: (size: TerminalSize) => void;
  /** Hangs up. */
  readonly close: () => void;
}

/** A part of the manifest that does not have the effect that it would have in Kubernetes. */
export interface IgnoredField {
  readonly field: string;
  readonly reason: string;
}

export interface LaunchRequest {
  readonly id: string;
  readonly program: Program;
  /** The image's `USER`. Undefined if the real image is not known, as for a mapped program. */
  readonly imageUser?: string;
  readonly security: SecurityContextInit;
  /** The program of another container, whose PID namespace this one joins. */
  readonly target?: Pick<RunningProgram, "pid">;
  readonly workingDir: string;
  readonly mounts: readonly VolumeMount[];
  readonly readOnlyRoot: boolean;
  readonly resources: ResourcesInit;
  /** The container's own folder on the node's disk. */
  readonly folder: string;
  /** A file on the node's disk, and where the container finds it. */
  readonly terminationMessage?: { readonly file: string; readonly path: string };
  readonly stdio: Stdio;
}

/** A command that runs beside a container's program. */
export interface Execution {
  readonly pid: number;
  /** The ID of its process group, which no other command is in. */
  readonly group: number;
  readonly exitCode: Promise<number>;
}

export interface RunningProgram {
  /** The program's PID, which is also the ID of its process group. */
  readonly pid: number;
  readonly exitCode: Promise<number>;
  readonly control?: Duplex;
  /** In a shared PID namespace, the link /proc/PID/ns/mnt that the container's processes have, and no others. */
  readonly mountNamespace?: string;
  /** The ids that the program began with, as the container sees them. Absent if it simply has the host user's. */
  readonly user?: { readonly uid: number; readonly gid: number; readonly groups: readonly number[] };
  readonly ignored?: readonly IgnoredField[];
  /** The folders that receive the program's writes outside volumes, other than the container's own folder. */
  readonly writableFolders?: readonly string[];
  /** The file systems in memory that it can write to, whose files count as its memory. */
  readonly memoryFolders?: readonly string[];
  /** The files in which it sees its limits and usage. */
  readonly cgroupFiles?: CgroupFiles;
  /** Starts another command in the container, with the program's environment and files. Rejects if it cannot. */
  readonly exec: (argv: readonly string[], stdio: Stdio, env?: Environment) => Promise<Execution>;
  /** Throws unless the container has the command's program. */
  readonly checkExecutable: (command: Pick<Program, "argv" | "env">) => void;
  /** Must be called with the container's process groups whenever they change. */
  readonly onGroups?: (groups: ReadonlySet<number>) => void;
}

/** The environment that the containers of one pod share, like the CRI's pod sandbox. */
export interface Sandbox {
  /** Whether only the pod's containers are in its network. */
  readonly hasOwnNetwork: boolean;
  /** The loopback port that each container port is mapped to. Empty if the pod has a network of its own. */
  readonly loopbackPorts: ReadonlyMap<number, number>;
  /** Allocates a container's ports, and gives the variables that tell it of them and of its home folder. */
  prepareContainer(ports: readonly number[], folder: string): Promise<Environment>;
  /** Starts a container's program. Rejects if it cannot be run, and with a UserError if a retry could help. */
  launch(request: LaunchRequest): Promise<RunningProgram>;
  /** Gives the folder of an emptyDir in memory, which lasts as long as the sandbox. Absent where nothing is mounted. */
  memoryVolume?(name: string, bytes: number): Promise<string>;
  /** Connects to one of the pod's TCP ports. */
  dial(port: number, at: "localhost" | "pod-ip"): Promise<Socket>;
  /** Frees the sandbox. Call it once its containers have exited. */
  close(): Promise<void>;
}

export type SandboxRequest = Pick<
  SandboxSpec,
  | "hostname"
  | "fullHostname"
  | "resolvConf"
  | "extraHosts"
  | "hostNetwork"
  | "portMappings"
  | "sharesProcesses"
  | "sysctls"
  | "ids"
>;

/** Creates a node's sandboxes. Each isolation mode has one implementation, listed in isolators.ts. */
export interface Isolator {
  /** The kinds of volume that can outlive a pod here. Any other volume is a folder of the pod's own. */
  readonly volumePlugins: readonly VolumePlugin[];
  /** Whether containers have ids of their own, so that the files of volumes can have real owners. */
  readonly hasFileOwners: boolean;
  openTerminal(size: TerminalSize): Promise<Terminal>;
  /** Does in the background what it can of a later `createSandbox` with this address, which no pod has. */
  prepareSandbox?(ip: string): void;
  createSandbox(spec: SandboxRequest, ip: string): Promise<Sandbox>;
}
