import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, join } from "node:path";

/** Debian keeps `ip` and `nats-server` in folders that are on root's PATH alone. */
export const searchPath = (): string =>
  [process.env.PATH, "/usr/local/sbin", "/usr/sbin", "/sbin"].filter(Boolean).join(delimiter);

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export const findProgram = (name: string): string | undefined =>
  searchPath()
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find(isProgram);

export interface RunOptions {
  readonly cwd?: string;
  readonly timeoutMs?: number;
}

/** Resolves with its output. A failure's message is the last thing that it complained of. */
export function runProgram(
  [program = "", ...args]: readonly string[],
  { cwd, timeoutMs = 300_000 }: RunOptions = {},
): Promise<string> {
  const env = { ...process.env, PATH: searchPath() };
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { cwd, env, timeout: timeoutMs }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      if (error.code === "ENOENT") return reject(new Error(`${program} is not installed`));
      const complaint = stderr.trim().split("\n").at(-1);
      reject(new Error(complaint || `${program} failed (${error.signal ?? error.code})`));
    });
    child.stdin?.end();
  });
}
