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
  // The child may exit before it reads its stdin. Its exit code reports that failure.
  child.stdin?.on("error", () => {});
  return child;
}

/** Waits for a line on the set-up's stderr. If stderr closes first, rejects with what was written to it. */
function waitForMessage(child: ChildProcess, line: RegExp): Promise<RegExpExecArray> {
  return new Promise((resolve, reject) => {
    let stderr = "";
    child.stderr?.on("data", (data: Buffer) => {
      stderr = (stderr + data.toString()).slice(-MAX_STDERR_LENGTH);
      const match = line.exec(stderr);
      if (match) resolve(match);
    });
    child.once("error", (error) => reject(new SandboxError(error.message)));
    child.stderr?.once("close", () =>
      reject(new SandboxError(stderr.trim() || "a tool exited with no message")),
    );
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
        const execChild = start(line, [io.input ?? "pipe", io.output, io.errors, "pipe"]);
        execChild.stdin?.end();
        return { child: execChild, started: hasJoined(execChild) };
      },
    };
  } catch (error) {
    // The first process exits when its stdin closes with no line.
    child.stdin?.end();
    await exitCode;
    throw error;
  }
}
