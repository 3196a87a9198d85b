import type { ProbeKind } from "#protocol/messages/probe-streak";

export type Environment = Readonly<Record<string, string>>;

/** The main program of a container. */
export interface Program {
  /** The command line. Its first word is looked up on `env.PATH`. */
  readonly argv: readonly string[];
  /** The whole environment. */
  readonly env: Environment;
  /**
   * The working directory, as a host folder among `hostPaths`. The default is the manifest's `workingDir`, or else
   * the root.
   */
  readonly directory?: string;
  /** Host files and folders to mount read-only, each at its own path. */
  readonly hostPaths: readonly string[];
  /** Whether the container also sees the shared programs and libraries of /usr/local. */
  readonly needsUsrLocal?: boolean;
  /** Whether the manifest chose the command. Such a command runs only if it is confined, or with `allowHostCommands`. */
  readonly fromManifest: boolean;
  /**
   * Whether the program is given a control channel, as the stand-in is. The channel is one more pipe, whose
   * descriptor CONTROL_FD_VARIABLE names, and whose other end belongs to a StandInControl.
   */
  readonly hasControlChannel: boolean;
  /** A first line for the container's log, which says that part of the manifest has no effect. */
  readonly notice?: string;
}

/** The tools and variables that a `kubectl exec` command finds in a container. */
export interface ExecEnvironment {
  readonly hasTools: boolean;
  readonly env: Environment;
  /** A line to show the client before the command's output. */
  readonly notice?: string;
}

/** How to carry out the command of an exec probe or hook. */
export type ExecPlan =
  /** Run the command in the container, with its main program's environment. The command always comes from a manifest. */
  | { readonly type: "run"; readonly argv: readonly string[] }
  /** Fail, because the image has no program but its main one. */
  | { readonly type: "missing" }
  /** Ask the stand-in, through the container's StandInControl. */
  | { readonly type: "ask"; readonly probe: ProbeKind }
  /** Wait this long in real time, and then give this result. The time-out or the container's exit ends the wait early. */
  | { readonly type: "answer"; readonly afterMs: number; readonly exitCode: number; readonly output: string };
