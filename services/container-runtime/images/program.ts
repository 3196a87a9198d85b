import type { ProbeKind } from "#protocol/messages/probe-streak";

export type Environment = Readonly<Record<string, string>>;

/** What to start for a container. */
export interface Program {
  /** The first word is looked up on `env.PATH`. */
  readonly argv: readonly string[];
  /** The whole environment. */
  readonly env: Environment;
  /** A host folder among `hostPaths`. If absent: the manifest's `workingDir`, or else the root. */
  readonly directory?: string;
  /** Host files and folders to show read-only, each at its own path. */
  readonly hostPaths: readonly string[];
  /** It is also shown the programs and libraries that are shared in /usr/local. */
  readonly needsUsrLocal?: boolean;
  /** The manifest chose the command, so it needs namespaces or `allowHostCommands`. */
  readonly fromManifest: boolean;
  /**
   * It is the stand-in: give it one more "pipe" in `stdio`, name that descriptor in
   * CONTROL_FD_VARIABLE, and hand our end to a StandInControl.
   */
  readonly hasControlChannel: boolean;
  /** A line to start its log with, where part of the manifest has no effect. */
  readonly notice?: string;
}

/** What a client's own command finds in a container. */
export interface ExecEnvironment {
  readonly hasTools: boolean;
  readonly env: Environment;
  /** What the client must be told first. */
  readonly notice?: string;
}

/** What to do for a probe's or hook's command. */
export type ExecPlan =
  /** Run it beside the container's program, in that environment. It is always a manifest's command. */
  | { readonly type: "run"; readonly argv: readonly string[] }
  /** The image has no program but its own. */
  | { readonly type: "missing" }
  /** Pass it to the container's StandInControl. */
  | { readonly type: "ask"; readonly probe: ProbeKind }
  /** Wait that long in real time (or until the time-out, or the container's end), then give this result. */
  | { readonly type: "answer"; readonly afterMs: number; readonly exitCode: number; readonly output: string };
