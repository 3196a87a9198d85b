import { execFile, type ChildProcess } from "node:child_process";
import { constants } from "node:os";

/** For the system tools that we run ourselves. An ordinary user's PATH often lacks the sbin folders. */
export const TOOL_ENV = {
  PATH: `/usr/sbin:/usr/bin:/sbin:/bin:${process.env.PATH ?? ""}`,
  LC_ALL: "C",
};

/** Gives its output, or fails with what it complained of. */
export function runTool([tool = "", ...args]: readonly string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(tool, args, { env: TOOL_ENV, cwd: "/", maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error) reject(new Error(stderr.trim() || error.message));
      else resolve(stdout);
    });
  });
}

/** The arguments are data: they are `$1` and on, and never part of the script's text. */
export const shell = (script: string, ...args: readonly string[]): string[] => [
  "/bin/sh",
  "-ec",
  script,
  "kubedrill",
  ...args,
];

/** As a shell gives it: 128 plus the signal's number for a process that was killed. */
export const exitCodeOf = (child: ChildProcess): Promise<number> =>
  new Promise((resolve) => {
    child.once("exit", (code, name) => resolve(code ?? 128 + (name ? constants.signals[name] : 0)));
    child.once("error", () => resolve(128));
  });

/** `spawn` reports most failures later, by an event; this turns that into a rejection. */
export const pidOf = (child: ChildProcess): Promise<number> =>
  child.pid === undefined
    ? new Promise((_resolve, reject) => child.once("error", reject))
    : Promise.resolve(child.pid);
