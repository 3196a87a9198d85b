import { execFile } from "node:child_process";
import { accessSync, constants, statSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The user's PATH plus the sbin folders, where Debian keeps `ip` and `nats-server`. */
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
  /** Variables to add to this process's environment. */
  readonly env?: NodeJS.ProcessEnv;
  readonly timeoutMs?: number;
  readonly maxOutputBytes?: number;
}

export class ProgramFailure extends Error {
  constructor(
    message: string,
    readonly output: string,
    readonly errorOutput: string,
  ) {
    super(message);
  }
}

/** Runs a program and resolves with its stdout. If it fails, the error's message is the last line of its stderr. */
export function runProgram(
  [program = "", ...args]: readonly string[],
  { cwd, env: extra, timeoutMs = 300_000, maxOutputBytes = 2 ** 20 }: RunOptions = {},
): Promise<string> {
  const env = { ...process.env, ...extra, PATH: searchPath() };
  return new Promise((resolve, reject) => {
    const child = execFile(
      program,
      args,
      { cwd, env, timeout: timeoutMs, maxBuffer: maxOutputBytes, killSignal: "SIGKILL" },
      (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        if (error.code === "ENOENT") return reject(new Error(`${program} is not installed`));
        if (error.killed) return reject(new Error(`${program} did not finish within ${timeoutMs / 1000} s`));
        const lastLine = stderr.trim().split("\n").at(-1);
        const message = lastLine || `${program} failed (${error.signal ?? error.code})`;
        reject(new ProgramFailure(message, stdout, stderr));
      },
    );
    child.stdin?.end();
  });
}
