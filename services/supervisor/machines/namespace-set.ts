import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { UserError } from "#base/errors";
import { nsenterFlags } from "#host/nsenter";
import { signal } from "#host/signal";
import { searchPath } from "#toolbox/programs";
import type { CommandWrapper } from "./machines.ts";

export interface NamespaceOptions {
  /** The name that messages give the namespaces. */
  readonly name: string;
  /** Returns the words that go before a command to make it the first process of the new namespaces. */
  readonly enter: () => Promise<readonly string[]>;
  /** The number of forks between the spawned process and that first one. */
  readonly forks: number;
  readonly setUpScript: string;
  /** Called each time that the namespaces have been set up. */
  readonly onBuilt?: (init: InitProcess) => void;
}

export interface InitProcess {
  readonly pid: number;
  readonly exited: Promise<void>;
}

function descendant(pid: number, forks: number): number | undefined {
  if (forks === 0) return pid;
  try {
    const child = Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "latin1"));
    return child ? descendant(child, forks - 1) : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Namespaces held open by a shell as their first process. While it waits for `cat` it reaps orphans.
 * Its input closes when the supervisor ends, however that happens, and the kernel then kills all inside.
 */
export class NamespaceSet implements CommandWrapper {
  private init: Promise<InitProcess> | undefined;

  constructor(private readonly options: NamespaceOptions) {}

  get exists(): boolean {
    return this.init !== undefined;
  }

  /** The id of the first process. The namespaces are made if need be. */
  async initPid(): Promise<number> {
    this.init ??= this.build();
    return (await this.init).pid;
  }

  async commandPrefix(): Promise<readonly string[]> {
    const pid = await this.initPid();
    const namespaces = nsenterFlags(pid, ["user", "mount", "net", "pid"]);
    const nsenter = ["nsenter", ...namespaces, "--preserve-credentials", "--no-fork"];
    // A shell does the fork: nsenter would stop along with its child, and could not reap it then.
    return [...nsenter, "sh", "-c", '"$@"; exit $?', "kubedrill-enter"];
  }

  commandPid(spawnedPid: number): number | undefined {
    return descendant(spawnedPid, 1);
  }

  /** Resolves once every process in the namespaces is gone. */
  async destroy(): Promise<void> {
    const init = await this.init?.catch(() => undefined);
    if (!init) return;
    signal(init.pid, "SIGKILL");
    await init.exited;
  }

  private async build(): Promise<InitProcess> {
    const { name, enter, forks, setUpScript, onBuilt } = this.options;
    const prefix = await enter().catch((error: unknown) => {
      this.init = undefined;
      throw error;
    });
    const script = `set -e\n${setUpScript}\necho ready\ncat >/dev/null\nexit`;
    const [program = "", ...args] = [...prefix, "sh", "-c", 'eval "$SET_UP"', `kubedrill-${name}`];
    const child = spawn(program, args, { detached: true, env: { PATH: searchPath(), SET_UP: script } });

    let errorOutput = "";
    child.on("error", (error) => (errorOutput = error.message));
    child.stderr.on("data", (chunk: Buffer) => (errorOutput = (errorOutput + chunk.toString()).slice(-2000)));
    const exited = new Promise<void>((resolve) => child.once("close", () => resolve())).then(() => {
      this.init = undefined;
    });
    const ready = new Promise<number | undefined>((resolve) =>
      child.stdout.once("data", () => resolve(child.pid && descendant(child.pid, forks))),
    );
    const pid = await Promise.race([ready, exited]);
    if (pid) {
      onBuilt?.({ pid, exited });
      return { pid, exited };
    }
    child.stdin.destroy();
    throw new UserError(`cannot make the namespaces of ${name}: ${errorOutput.trim()}`);
  }
}
