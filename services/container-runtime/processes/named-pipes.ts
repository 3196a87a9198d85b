import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, fchmodSync, mkdirSync, openSync, unlinkSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import type { ChildEnd, InputPipe, Pipe, Pipes } from "./pipes.ts";
import { runTool, TOOL_ENV } from "./tools.ts";

const BATCH = 64;
/** A program that runs as any user may open /dev/stdout. No other can reach a pipe, as their folder is private. */
const MODE = 0o666;

const endAt = (fd: number): ChildEnd => ({ stdio: fd, close: () => closeSync(fd) });

/**
 * A script that prints the PID of a process with an anonymous pipe on descriptor 4. The process exits when its
 * stdin ends.
 */
const HOLD_A_PIPE = "exec 3<&0; : | sh -c 'exec 4<&0 <&3; echo $$; read -r line'";

function openInputAt(path: string): InputPipe {
  // Neither end can be opened in the way that it will be used until the other is open.
  const placeholder = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const fd = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
  const readFd = openSync(path, constants.O_RDONLY);
  closeSync(placeholder);
  fchmodSync(readFd, MODE);
  const writer = new Socket({ fd, readable: false, writable: true });
  return { writer: writer.on("error", () => writer.destroy()), childEnd: endAt(readFd) };
}

/** Pipes for Linux. Node's own pipes are sockets, and on Linux a program cannot open /dev/stdout on a socket. */
export class NamedPipes implements Pipes {
  private readonly unused: string[] = [];
  private making?: Promise<void>;
  private made = 0;

  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  }

  async open(): Promise<Pipe> {
    const path = await this.take();
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writeFd = openSync(path, constants.O_WRONLY);
    unlinkSync(path);
    const reader = new Socket({ fd, readable: true, writable: false });
    return { reader: reader.on("error", () => reader.destroy()), childEnd: endAt(writeFd) };
  }

  /**
   * Opens an anonymous pipe for stdin. Opening /dev/stdin would block for ever on a named pipe whose writer has
   * finished.
   */
  async openInput(): Promise<InputPipe> {
    const holder = spawn("/bin/sh", ["-c", HOLD_A_PIPE], {
      env: TOOL_ENV,
      stdio: ["pipe", "pipe", "ignore"],
    });
    try {
      const [pid] = (await Promise.race([once(holder.stdout, "data"), once(holder, "close")])) as unknown[];
      return openInputAt(`/proc/${Number(String(pid))}/fd/4`);
    } finally {
      holder.stdin.destroy();
    }
  }

  preallocate(): void {
    if (this.unused.length === 0) this.refill().catch(() => {});
  }

  private async take(): Promise<string> {
    for (;;) {
      const path = this.unused.pop();
      if (path) return path;
      await this.refill();
    }
  }

  private refill(): Promise<void> {
    this.making ??= this.makeMore().finally(() => {
      this.making = undefined;
    });
    return this.making;
  }

  private async makeMore(): Promise<void> {
    const paths = Array.from({ length: BATCH }, () => join(this.folder, String(++this.made)));
    await runTool(["mkfifo", "-m", MODE.toString(8), ...paths]);
    this.unused.push(...paths);
  }
}
