import { spawn, type ChildProcess, type StdioOptions } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Duplex } from "node:stream";
import { exitCodeOf } from "../../processes/tools.ts";
import type { CommandLine, EnvSetter } from "../env-setter.ts";
import { checkExecutable } from "../executable.ts";
import { CONTROL_FD, type Execution, type LaunchRequest, type RunningProgram } from "../sandbox.ts";
import { SandboxError } from "../sandbox-error.ts";
import { containerCommand, ENTERED, execCommand, JOINED_FD, MOUNTED } from "./enter.ts";
import { parseMountinfo } from "./mount-table.ts";
import { linkTargetOf, resolveInRoot } from "./resolve-in-root.ts";
import type { RootBuilder } from "./root-builder.ts";

const MAX_STDERR_LENGTH = 2000;

function start({ argv: [tool = "", ...args], env }: CommandLine, stdio: StdioOptions): ChildProcess {
  const child = spawn(tool, args, { env, stdio, cwd: "/", detached: true });
  // It may have failed before reading; its exit says so.
  child.stdin?.on("error", () => {});
  return child;
}

/** Waits for the next stage of the set-up, and fails with its complaint if that ends first. */
function waitForMessage(child: ChildProcess, line: RegExp): Promise<RegExpExecArray> {
  return new Promise((resolve, reject) => {
    let said = "";
    child.stderr?.on("data", (data: Buffer) => {
      said = (said + data.toString()).slice(-MAX_STDERR_LENGTH);
      const match = line.exec(said);
      if (match) resolve(match);
    });
    child.once("error", (error) => reject(new SandboxError(error.message)));
    child.stderr?.once("close", () => reject(new SandboxError(said.trim() || "a tool ended without a word")));
  });
}

const hasJoined = (child: ChildProcess): Promise<boolean> =>
  new Promise((resolve) => {
    child.stdio[JOINED_FD]?.once("data", () => resolve(true))
      .once("close", () => resolve(false))
      .on("error", () => {});
  });

const locatorIn =
  (root: string) =>
  (path: string): string =>
    join(
      root,
      resolveInRoot(path, (step) => linkTargetOf(join(root, step))),
    );

/** Mounts the root, checks it, and only then lets the program run. */
export async function launchInRoot(
  { builder, workingDir }: { readonly builder: RootBuilder; readonly workingDir: string },
  { podFlags, setEnv }: { readonly podFlags: readonly string[]; readonly setEnv: EnvSetter },
  { program, stdio }: LaunchRequest,
): Promise<RunningProgram> {
  const fstab = join(dirname(builder.root), "fstab");
  writeFileSync(fstab, builder.fstab);
  const command = { argv: program.argv, env: program.env, workingDir, stdio, setEnv };
  const child = start(containerCommand(command, { podFlags, fstab, root: builder.root }), [
    "pipe",
    stdio.output,
    "pipe",
    program.hasControlChannel ? "pipe" : "ignore",
    stdio.input ?? "ignore",
    stdio.errors,
  ]);
  const exitCode = exitCodeOf(child);
  try {
    const pid = Number((await waitForMessage(child, MOUNTED))[1]);
    const root = `/proc/${pid}/root${builder.root}`;
    builder.verify(parseMountinfo(readFileSync(`/proc/${pid}/mountinfo`, "utf8")));
    checkExecutable(program, workingDir, locatorIn(root));
    child.stdin?.end("go\n");
    await waitForMessage(child, ENTERED);
    return {
      pid,
      exitCode,
      writableFolders: builder.uppers,
      control: (child.stdio[CONTROL_FD] as Duplex | null) ?? undefined,
      checkExecutable: (other) => checkExecutable(other, workingDir, locatorIn(`/proc/${pid}/root`)),
      exec(argv, io, env = program.env): Execution {
        const line = execCommand({ ...command, argv, env, stdio: io }, pid);
        const beside = start(line, [io.input ?? "pipe", io.output, io.errors, "pipe"]);
        beside.stdin?.end();
        return { child: beside, started: hasJoined(beside) };
      },
    };
  } catch (error) {
    // With no line to read, the first process ends.
    child.stdin?.end();
    await exitCode;
    throw error;
  }
}
