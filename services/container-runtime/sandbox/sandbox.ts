// The interfaces between the runtime and each way of isolating containers.
import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { SandboxSpec } from "#proto/node";
import type { Environment, Program } from "../images/program.ts";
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

/** The descriptors that a program starts with. */
export interface Stdio {
  /** The program's stdin. If it is absent, the input is empty. */
  readonly input?: ChildEnd["stdio"];
  readonly output: ChildEnd["stdio"];
  readonly errors: ChildEnd["stdio"];
  /** The terminal's device, if the descriptors are a terminal. It becomes the program's controlling terminal. */
  readonly terminal?: string;
}

export interface LaunchRequest {
  readonly id: string;
  readonly program: Program;
  readonly workingDir: string;
  readonly mounts: readonly VolumeMount[];
  readonly readOnlyRoot: boolean;
  /** The container's own folder on the node's disk. */
  readonly folder: string;
  /** A file on the node's disk, and where the container finds it. */
  readonly terminationMessage?: { readonly file: string; readonly path: string };
  readonly stdio: Stdio;
}

/** A command that runs beside a container's program. */
export interface Execution {
  readonly child: ChildProcess;
  /**
   * Resolves with false if the tools that enter the container exited before the command ran. The exit code is then
   * theirs.
   */
  readonly started: Promise<boolean>;
}

export interface RunningProgram {
  /** The program's PID, which is also the ID of its process group. */
  readonly pid: number;
  readonly exitCode: Promise<number>;
  readonly control?: Duplex;
  /** The folders that receive the program's writes outside volumes, other than the container's own folder. */
  readonly writableFolders?: readonly string[];
  /** Starts another command in the container, with the program's environment and files, in a new process group. */
  readonly exec: (argv: readonly string[], stdio: Stdio, env?: Environment) => Execution;
  /** Throws unless the container has the command's program. */
  readonly checkExecutable: (command: Pick<Program, "argv" | "env">) => void;
  /** Must be called with the container's process groups whenever they change. */
  readonly onGroups?: (groups: ReadonlySet<number>) => void;
}

/** The environment that the containers of one pod share, like the CRI's pod sandbox. */
export interface Sandbox {
  /** The loopback port that each container port is mapped to. Empty if the pod has a network of its own. */
  readonly loopbackPorts: ReadonlyMap<number, number>;
  /** Allocates a container's ports, and gives the variables that tell it of them and of its home folder. */
  prepareContainer(ports: readonly number[], folder: string): Promise<Environment>;
  /** Starts a container's program. Rejects if it cannot be run, and with a UserError if a retry could help. */
  launch(request: LaunchRequest): Promise<RunningProgram>;
  /** Connects to one of the pod's TCP ports. */
  dial(port: number, at: "localhost" | "pod-ip"): Promise<Socket>;
  /** Frees the sandbox. Call it once its containers have exited. */
  close(): Promise<void>;
}

export type SandboxRequest = Pick<
  SandboxSpec,
  "hostname" | "fullHostname" | "resolvConf" | "extraHosts" | "hostNetwork" | "portMappings"
>;

/** Creates a node's sandboxes. Each isolation mode has one implementation, listed in isolators.ts. */
export interface Isolator {
  /** The kinds of volume that can outlive a pod here. Any other volume is a folder of the pod's own. */
  readonly volumePlugins: readonly VolumePlugin[];
  createSandbox(spec: SandboxRequest, ip: string): Promise<Sandbox>;
}
