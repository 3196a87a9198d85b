// What the two isolation modes have in common.
import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { SandboxSpec } from "#proto/node";
import type { Environment, Program } from "../images/program.ts";
import type { ChildEnd } from "../processes/pipes.ts";
import type { StoredVolume, VolumePlugin } from "../volumes/volume-plugin.ts";

/** The descriptor on which a controlled program finds its channel. */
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
  /** Without one, its input is empty. */
  readonly input?: ChildEnd["stdio"];
  readonly output: ChildEnd["stdio"];
  readonly errors: ChildEnd["stdio"];
  /** The device, if they are a terminal. It becomes the program's controlling one. */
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
  /** False if the tools that lead into the container ended first. The exit code is then theirs. */
  readonly started: Promise<boolean>;
}

export interface RunningProgram {
  /** It leads a process group. */
  readonly pid: number;
  readonly exitCode: Promise<number>;
  readonly control?: Duplex;
  /** Where its writes outside volumes go, unless that is the container's own folder. */
  readonly writableFolders?: readonly string[];
  /** Starts a command beside it, with its environment and files, as the leader of another group. */
  readonly exec: (argv: readonly string[], stdio: Stdio, env?: Environment) => Execution;
  /** Throws unless the container has the command's program. */
  readonly checkExecutable: (command: Pick<Program, "argv" | "env">) => void;
  /** To be told of the container's process groups as they come and go. */
  readonly onGroups?: (groups: ReadonlySet<number>) => void;
}

/** One pod's deps. */
export interface Sandbox {
  /** From container port to the loopback port that stands for it. */
  readonly loopbackPorts: ReadonlyMap<number, number>;
  /** Readies the ports, and gives the variables that tell a container of them and of its home. */
  prepareContainer(ports: readonly number[], folder: string): Promise<Environment>;
  /** Rejects if the program cannot be run: with a UserError if trying again could help. */
  launch(request: LaunchRequest): Promise<RunningProgram>;
  /** Connects to one of the pod's TCP ports. */
  dial(port: number, at: "localhost" | "pod-ip"): Promise<Socket>;
  /** Called once its containers have ended. */
  close(): Promise<void>;
}

export type SandboxRequest = Pick<
  SandboxSpec,
  "hostname" | "fullHostname" | "resolvConf" | "extraHosts" | "hostNetwork" | "portMappings"
>;

/** An isolation mode. */
export interface Isolator {
  /** The kinds of volume that can outlive a pod here. Any other volume is a folder of the pod's own. */
  readonly volumePlugins: readonly VolumePlugin[];
  createSandbox(spec: SandboxRequest, ip: string): Promise<Sandbox>;
}
