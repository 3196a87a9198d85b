import { execFile, type ChildProcess } from "node:child_process";
import { constants } from "node:os";

/** The environment of the system tools that the runtime runs. An ordinary user's PATH often lacks the sbin folders. */
export const TOOL_ENV = {
  PATH: `/usr/sbin:/usr/bin:/sbin:/bin:${process.env.PATH ?? ""}`,
  LC_ALL: "C",
};

/** Runs a system tool and resolves with its stdout. If it fails, the error's message is its stderr. */
export function runTool([tool = "", ...args]: readonly string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(tool, args, { env: TOOL_ENV, cwd: "/", maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || error.message));
      else resolve(stdout);
    });
  });
}

/**
 * The command line that runs a shell script. The arguments become `$1` and onwards, and are never part of the
 * script's text.
 */
export const shell = (script: string, ...args: readonly string[]): string[] => [
  "/bin/sh",
  "-ec",
  script,
  "kubedrill",
  ...args,
];

/**
 * Resolves with a child's exit code. As in a shell, a process that a signal killed gives 128 plus the signal's
 * number.
 */
export const exitCodeOf = (child: ChildProcess): Promise<number> =>
  new Promise((resolve) => {
    child.once("exit", (code, name) => resolve(code ?? 128 + (name ? constants.signals[name] : 0)));
    child.once("error", () => resolve(128));
  });

/** Resolves with a child's PID, or rejects with the error that `spawn` reports later by an event. */
export const pidOf = (child: ChildProcess): Promise<number> =>
  child.pid === undefined
    ? new Promise((_resolve, reject) => child.once("error", reject))
    : Promise.resolve(child.pid);
