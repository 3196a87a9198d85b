import { constants, mkdirSync, openSync, unlinkSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import { runTool } from "./tools.ts";

const BATCH = 64;

export interface Pipe {
  readonly reader: Socket;
  /** For a child process. Close it once the child has its copy. */
  readonly writeFd: number;
}

/** Real pipes. Node's are sockets, on which a program cannot open /dev/stdout. */
export class Pipes {
  private readonly unused: string[] = [];
  private making?: Promise<void>;
  private made = 0;

  constructor(private readonly folder: string) {
    mkdirSync(folder, { recursive: true });
  }

  async open(): Promise<Pipe> {
    let path: string | undefined;
    while (!(path = this.unused.pop())) {
      await (this.making ??= this.makeMore().finally(() => (this.making = undefined)));
    }
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writeFd = openSync(path, constants.O_WRONLY);
    unlinkSync(path);
    const reader = new Socket({ fd, readable: true, writable: false });
    return { reader: reader.on("error", () => reader.destroy()), writeFd };
  }

  private async makeMore(): Promise<void> {
    const paths = Array.from({ length: BATCH }, () => join(this.folder, String(++this.made)));
    await runTool(["mkfifo", "-m", "600", ...paths]);
    this.unused.push(...paths);
  }
}
