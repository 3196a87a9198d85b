import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { UserError } from "#base/errors";
import { nsenterFlags } from "#host/nsenter";
import { signal } from "#host/signal";
import { searchPath } from "#toolbox/programs";
import type { Place } from "./site.ts";

export interface NamespaceRecipe {
  /** For messages. */
  readonly name: string;
  /** What goes before a command to make it the first process of the new namespaces. */
  readonly enter: () => Promise<readonly string[]>;
  /** How many forks lie between the spawned process and that first one. */
  readonly forks: number;
  readonly setUpScript: string;
}

interface Holder {
  readonly initPid: number;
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
export class NamespaceSet implements Place {
  private holder: Promise<Holder> | undefined;

  constructor(private readonly recipe: NamespaceRecipe) {}

  get exists(): boolean {
    return this.holder !== undefined;
  }

  async commandPrefix(): Promise<readonly string[]> {
    const { initPid } = await (this.holder ??= this.build());
    const namespaces = nsenterFlags(initPid, ["user", "mount", "net", "pid"]);
    const nsenter = ["nsenter", ...namespaces, "--preserve-credentials", "--no-fork"];
    // A shell does the fork: nsenter would stop along with its child, and could not reap it then.
    return [...nsenter, "sh", "-c", '"$@"; exit $?', "kubedrill-enter"];
  }

  commandPid(spawnedPid: number): number | undefined {
    return descendant(spawnedPid, 1);
  }

  /** Resolves once every process in them is gone. */
  async destroy(): Promise<void> {
    const holder = await this.holder?.catch(() => undefined);
    if (!holder) return;
    signal(holder.initPid, "SIGKILL");
    await holder.exited;
  }

  private async build(): Promise<Holder> {
    const { name, enter, forks, setUpScript } = this.recipe;
    const prefix = await enter().catch((error: unknown) => {
      this.holder = undefined;
      throw error;
    });
    const script = `set -e\n${setUpScript}\necho ready\ncat >/dev/null\nexit`;
    const [program = "", ...args] = [...prefix, "sh", "-c", 'eval "$SET_UP"', `kubedrill-${name}`];
    const child = spawn(program, args, { detached: true, env: { PATH: searchPath(), SET_UP: script } });

    let complaints = "";
    child.on("error", (error) => (complaints = error.message));
    child.stderr.on("data", (chunk: Buffer) => (complaints = (complaints + chunk.toString()).slice(-2000)));
    const exited = new Promise<void>((resolve) => child.once("close", () => resolve())).then(() => {
      this.holder = undefined;
    });
    const ready = new Promise<number | undefined>((resolve) =>
      child.stdout.once("data", () => resolve(child.pid && descendant(child.pid, forks))),
    );
    const initPid = await Promise.race([ready, exited]);
    if (initPid) return { initPid, exited };
    child.stdin.destroy();
    throw new UserError(`cannot make the namespaces of ${name}: ${complaints.trim()}`);
  }
}
