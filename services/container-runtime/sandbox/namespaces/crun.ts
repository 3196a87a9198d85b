// Runs crun, which confines a container's program and the commands beside it.
import { spawn, type ChildProcess, type StdioOptions } from "node:child_process";
import { realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Duplex, Readable } from "node:stream";
import type { Pipes } from "../../processes/pipes.ts";
import { exitCodeOf, shell, TOOL_ENV } from "../../processes/tools.ts";
import { CONTROL_FD, type Stdio } from "../sandbox.ts";
import { SandboxError } from "../sandbox-error.ts";
import { bindOptions, formatFstab, type HostMount } from "./mount-table.ts";
import type { OciConfig, OciProcess } from "./oci-config.ts";

/** The pipe to which crun writes its log and, once the program has started, the program's PID. */
const REPORT = "/proc/self/fd/4";
const MOUNTED = /^mounted$/m;
const PID = /^\d+/m;
const MAX_REPORT_LENGTH = 8000;
const PRIVATE = { mode: 0o600 };

// The mounts are made before crun enters the container's user namespace. The kernel then locks them, so that not even a
// privileged container can undo one or make it writable. The runtime checks them before it answers.
const MOUNT_AND_WAIT = `\${2:+nsenter --pid="$2"} mount -n -c -i -a -T "$1" 2>&4; shift 2
echo mounted >&4
read -r go
exec "$@" <&5 5<&-`;

export interface CrunProcess {
  /** The PID of the program, and not of the crun that waits for it. */
  readonly pid: number;
  readonly exitCode: Promise<number>;
}

export interface RunRequest {
  readonly id: string;
  /** A folder for the container's configuration. */
  readonly bundle: string;
  readonly config: OciConfig;
  readonly fstab: string;
  /** The PID namespace whose processes a /proc in `fstab` shows. */
  readonly pidNamespace?: string;
  readonly stdio: Stdio;
  readonly hasControlChannel: boolean;
  /** Throws if the program must not run. `pid` is a process that has the mounts of `fstab`. */
  readonly checkMounts: (pid: number) => void;
}

/** The errors among the lines of a report. crun's own lines are JSON. */
export function errorsIn(report: string): string {
  const errors = report.split("\n").flatMap((line) => {
    try {
      const { level, msg } = JSON.parse(line) as { level: string; msg: string };
      return level === "error" ? msg : [];
    } catch {
      return line && !MOUNTED.test(line) ? line.trim() : [];
    }
  });
  return errors.join("; ") || "crun exited with no message";
}

/** Gives a function that waits for a line of a report, and rejects with the report's errors if it ends first. */
function follow(reader: Readable): (line: RegExp) => Promise<string> {
  let report = "";
  reader.on("data", (data: Buffer) => (report = (report + data.toString()).slice(-MAX_REPORT_LENGTH)));
  return (line) =>
    new Promise((resolve, reject) => {
      const check = (): void => {
        const found = line.exec(report);
        if (found) resolve(found[0]);
        else if (reader.closed) reject(new SandboxError(errorsIn(report)));
      };
      reader.on("data", check).once("close", check);
      check();
    });
}

export class Crun {
  private execCount = 0;
  /** crun starts itself again from a read-only mount, lest a container overwrite it, unless it is on one already. */
  private readonly ownMount: string;

  /**
   * `nullDevice` is /dev/null, opened through a read-only mount. crun gives a program's descriptors to its user, and
   * would otherwise do so to the host's /dev/null.
   */
  constructor(
    private readonly program: string,
    private readonly stateFolder: string,
    private readonly pipes: Pipes,
    private readonly nullDevice: number,
    hostMounts: readonly HostMount[],
  ) {
    const file = realpathSync(program);
    const options = bindOptions(file, hostMounts, { readOnly: true });
    this.ownMount = formatFstab([{ source: file, target: file, type: "none", options }]);
  }

  async run(request: RunRequest): Promise<CrunProcess & { readonly control?: Duplex }> {
    const { id, bundle, stdio, hasControlChannel } = request;
    const fstab = join(bundle, "fstab");
    writeFileSync(fstab, request.fstab + this.ownMount);
    writeFileSync(join(bundle, "config.json"), JSON.stringify(request.config), PRIVATE);
    // A keyring for each container would soon use up the user's quota of keys.
    const flags = [
      "--bundle",
      bundle,
      "--no-new-keyring",
      ...(hasControlChannel ? ["--preserve-fds", "1"] : []),
    ];
    const crun = this.commandLine("run", [...flags, id], stdio);
    const [input, output, errors] = this.descriptorsOf(stdio);
    const { child, exitCode, waitFor } = await this.start(
      [
        "unshare",
        "--mount",
        "--cgroup",
        ...shell(MOUNT_AND_WAIT, fstab, request.pidNamespace ?? "", ...crun),
      ],
      (report) => ["pipe", output, errors, hasControlChannel ? "pipe" : "ignore", report, input],
      // Linux shares the CPU between sessions, so in ours all of a node's starts weigh as much as one component. crun
      // gives the program a session of its own.
      { detached: false },
    );
    try {
      await waitFor(MOUNTED);
      request.checkMounts(child.pid ?? 0);
      child.stdin?.end("go\n");
      const pid = Number(await waitFor(PID));
      await stdio.terminal?.isOpen;
      return { pid, exitCode, control: (child.stdio[CONTROL_FD] as Duplex | null) ?? undefined };
    } catch (error) {
      // The shell exits when its stdin closes with no line.
      child.stdin?.end();
      await exitCode;
      throw error;
    }
  }

  async exec(
    { id, bundle }: Pick<RunRequest, "id" | "bundle">,
    process: OciProcess,
    stdio: Stdio,
  ): Promise<CrunProcess> {
    const file = join(bundle, `exec-${++this.execCount}.json`);
    writeFileSync(file, JSON.stringify(process), PRIVATE);
    try {
      const { exitCode, waitFor } = await this.start(
        this.commandLine("exec", ["--process", file, id], stdio),
        (report) => [...this.descriptorsOf(stdio), "ignore", report],
        { detached: true },
      );
      const pid = Number(await waitFor(PID));
      await stdio.terminal?.isOpen;
      return { pid, exitCode };
    } finally {
      rmSync(file, { force: true });
    }
  }

  private commandLine(command: "run" | "exec", args: readonly string[], { terminal }: Stdio): string[] {
    return [
      ...[this.program, "--root", this.stateFolder, "--cgroup-manager=disabled"],
      ...["--log", REPORT, "--log-format=json", command, "--pid-file", REPORT],
      ...(terminal ? ["--console-socket", terminal.path] : []),
      ...args,
    ];
  }

  private descriptorsOf({ input, output, errors }: Stdio): NonNullable<Stdio["input"]>[] {
    return [input, output, errors].map((each) => each ?? this.nullDevice);
  }

  private async start(
    [tool = "", ...args]: readonly string[],
    stdioWith: (report: Stdio["output"]) => StdioOptions,
    { detached }: { readonly detached: boolean },
  ): Promise<{ child: ChildProcess; exitCode: Promise<number>; waitFor: (line: RegExp) => Promise<string> }> {
    const { reader, childEnd } = await this.pipes.open();
    const waitFor = follow(reader);
    try {
      const child = spawn(tool, args, {
        env: TOOL_ENV,
        stdio: stdioWith(childEnd.stdio),
        cwd: "/",
        detached,
      });
      // The child may exit before it reads its stdin. The report then says why.
      child.stdin?.on("error", () => {});
      return { child, exitCode: exitCodeOf(child), waitFor };
    } finally {
      childEnd.close();
    }
  }
}
