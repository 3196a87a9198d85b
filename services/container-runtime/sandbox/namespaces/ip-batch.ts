import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import type { Writable } from "node:stream";
import type { Clock, Timer } from "#base/clock";
import { realSeconds } from "#base/time";
import { shell, TOOL_ENV } from "../../processes/tools.ts";

const IDLE_TIMEOUT = realSeconds(2);
/** `ip` prints nothing for a change that succeeds, so each request ends with a query, whose answer says that it is done. */
const LAST_COMMAND = "link show dev lo";
const LAST_LINE = /^\d+: lo:/;

interface IpProcess {
  readonly input: Writable;
  /** The requests that it has yet to answer, oldest first. Each is called with the errors that were printed for it. */
  readonly waiting: ((errors: readonly string[]) => void)[];
}

/**
 * Runs commands of `ip` in the node's network. Starting `ip` costs several times as much as a pod's commands do, so one
 * process runs them all, and exits once there are no more. It caches links by name, so no name may be used twice.
 */
export class IpBatch {
  private process?: IpProcess;
  private idleTimer?: Timer;

  constructor(private readonly clock: Clock) {}

  /** Runs all the commands, after those of earlier calls. Rejects with the errors of any that failed. */
  run(commands: readonly string[]): Promise<void> {
    this.idleTimer?.cancel();
    const { input, waiting } = (this.process ??= this.start());
    input.write(`${[...commands, LAST_COMMAND].join("\n")}\n`);
    return new Promise((resolve, reject) => {
      waiting.push((errors) => (errors.length > 0 ? reject(new Error(errors.join("; "))) : resolve()));
    });
  }

  private start(): IpProcess {
    const [tool = "", ...args] = shell("exec ip -oneline -force -batch - 2>&1");
    const child = spawn(tool, args, { env: TOOL_ENV, cwd: "/", stdio: ["pipe", "pipe", "ignore"] });
    const started: IpProcess = { input: child.stdin.on("error", () => {}), waiting: [] };
    const errors: string[] = [];
    const end = (): void => {
      if (this.process === started) this.process = undefined;
      started.input.end();
    };
    createInterface({ input: child.stdout }).on("line", (line) => {
      if (!LAST_LINE.test(line)) return void errors.push(line);
      started.waiting.shift()?.(errors.splice(0));
      if (started.waiting.length === 0) this.idleTimer = this.clock.after(IDLE_TIMEOUT, end);
    });
    child.on("error", ({ message }) => errors.push(message));
    child.once("close", () => {
      end();
      for (const answer of started.waiting.splice(0)) answer([...errors, "ip exited"]);
    });
    return started;
  }
}
