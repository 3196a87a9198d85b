import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";

/** Runs a program on this process's terminal, forwards signals to it, and takes over its exit code. */
export async function runInForeground(
  path: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const child = spawn(path, args, { stdio: "inherit", env: { ...process.env, ...env } });
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(name, () => child.kill(name));
  const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  process.exitCode = code ?? 128 + constants.signals[signal];
}
