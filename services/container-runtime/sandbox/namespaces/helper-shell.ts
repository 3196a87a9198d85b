import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { TOOL_ENV } from "../../processes/tools.ts";

export interface HelperShell {
  readonly child: ChildProcessWithoutNullStreams;
  readonly pid: number;
  readonly firstLine: string;
  /** Resolves when the command has exited, and rejects with its stderr if it failed. */
  readonly finished: Promise<void>;
}

/**
 * Starts a command that prints a line when it is ready, and then waits for its stdin to close, as it does at the latest
 * when the runtime ends. Rejects with the command's stderr if it exits first.
 */
export function startHelperShell(
  [tool = "", ...args]: readonly string[],
  env = {},
  { detached = true } = {},
): Promise<HelperShell> {
  return new Promise((resolve, reject) => {
    const child = spawn(tool, args, { env: { ...TOOL_ENV, ...env }, cwd: "/", detached });
    let errors = "";
    child.stdin.on("error", () => {});
    child.stderr.on("data", (data: Buffer) => (errors = (errors + data.toString()).slice(-2000)));
    const failure = (): Error => new Error(errors.trim() || `${tool} exited`);
    const finished = once(child, "close").then(([code]) =>
      code === 0 ? undefined : Promise.reject(failure()),
    );
    finished.then(() => reject(failure()), reject);
    child.stdout.once("data", (data: Buffer) => {
      resolve({ child, pid: child.pid ?? 0, firstLine: data.toString().trim(), finished });
    });
  });
}
