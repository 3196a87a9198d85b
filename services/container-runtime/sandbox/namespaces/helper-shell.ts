import { spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { TOOL_ENV } from "../../processes/tools.ts";

export interface HelperShell {
  readonly child: ChildProcessWithoutNullStreams;
  readonly pid: number;
  readonly firstLine: string;
}

/**
 * Starts a command that prints a line when it is ready, and then waits for its stdin to close, as it does at the latest
 * when the runtime ends. Rejects with the command's stderr if it exits first.
 */
export function startHelperShell([tool = "", ...args]: readonly string[], env = {}): Promise<HelperShell> {
  return new Promise((resolve, reject) => {
    const child = spawn(tool, args, { env: { ...TOOL_ENV, ...env }, cwd: "/", detached: true });
    let errors = "";
    child.stdin.on("error", () => {});
    child.stderr.on("data", (data: Buffer) => (errors = (errors + data.toString()).slice(-2000)));
    child.stdout.once("data", (data: Buffer) => {
      resolve({ child, pid: child.pid ?? 0, firstLine: data.toString().trim() });
    });
    child.once("error", reject).once("close", () => reject(new Error(errors.trim() || `${tool} exited`)));
  });
}
