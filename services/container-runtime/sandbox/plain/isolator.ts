// The isolator that needs no namespaces: containers are plain child processes, each in its own process group, on
// loopback ports.
import { spawn, type ChildProcess } from "node:child_process";
import { mkdirSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { formatLoopbackPorts } from "#pod-network/loopback-ports";
import { LOOPBACK_IP } from "#protocol/names/network";
import { PortPool } from "#transport/port-pool";
import type { Environment } from "../../images/program.ts";
import { exitCodeOf, pidOf } from "../../processes/tools.ts";
import { connectTo } from "../connect-to.ts";
import { checkExecutable } from "../executable.ts";
import { CONTROL_FD } from "../sandbox.ts";
import type { Execution, Isolator, LaunchRequest, RunningProgram, Sandbox, Stdio } from "../sandbox.ts";
import { findEnvSetter, withCarriedEnv, type EnvSetter } from "./env-setter.ts";
import { openHostTerminal } from "./terminal.ts";
import { Watchdog } from "./watchdog.ts";

const REGISTER_AND_RUN = 'echo "+ $$" >&4; exec "$@" 4>&-';
/** A script that opens a terminal, which makes it the controlling terminal of a session's leader. */
const TAKE_TERMINAL = 'device=$1; shift; exec <>"$device"';

const homeIn = (folder: string): string => join(folder, "home");

/** Whether some variable has a name that a shell would drop, such as `log.level`. */
const hasOddNames = (env: Environment): boolean =>
  Object.keys(env).some((name) => !/^[A-Za-z_]\w*$/.test(name));

class PlainSandbox implements Sandbox {
  readonly hasOwnNetwork = false;
  readonly loopbackPorts = new Map<number, number>();

  constructor(
    private readonly pool: PortPool,
    private readonly watchdog: Watchdog,
    private readonly setEnv: EnvSetter,
  ) {}

  async prepareContainer(ports: readonly number[], folder: string): Promise<Environment> {
    for (const port of ports) {
      if (!this.loopbackPorts.has(port)) this.loopbackPorts.set(port, await this.pool.take());
    }
    const first = this.loopbackPorts.get(ports[0] ?? 0);
    return {
      HOME: homeIn(folder),
      KUBEDRILL_PORTS: formatLoopbackPorts(this.loopbackPorts),
      ...(first !== undefined && { PORT: String(first) }),
    };
  }

  async launch({ program, folder, stdio }: LaunchRequest): Promise<RunningProgram> {
    mkdirSync(homeIn(folder));
    const { directory: cwd = homeIn(folder) } = program;
    const start = (argv: readonly string[], io: Stdio, env: Environment, control?: "pipe"): ChildProcess => {
      const script = io.terminal
        ? [`${TAKE_TERMINAL}; ${REGISTER_AND_RUN}`, "sh", io.terminal.path]
        : [REGISTER_AND_RUN, "sh"];
      const line = hasOddNames(env) ? withCarriedEnv(this.setEnv, { argv, env }) : { argv, env };
      return spawn("/bin/sh", ["-c", ...script, ...line.argv], {
        stdio: [
          io.input ?? "ignore",
          io.output ?? "ignore",
          io.errors ?? "ignore",
          control ?? "ignore",
          this.watchdog.input,
        ],
        env: line.env,
        cwd,
        detached: true,
      });
    };

    checkExecutable(program, cwd);
    const child = start(program.argv, stdio, program.env, program.hasControlChannel ? "pipe" : undefined);
    return {
      exitCode: exitCodeOf(child),
      pid: await pidOf(child),
      control: (child.stdio[CONTROL_FD] as Duplex | null) ?? undefined,
      async exec(argv, io, env = program.env): Promise<Execution> {
        const command = start(argv, io, env);
        const exitCode = exitCodeOf(command);
        const pid = await pidOf(command);
        return { pid, group: pid, exitCode };
      },
      checkExecutable: (other) => checkExecutable(other, cwd),
      onGroups: this.watchdog.trackContainer(),
    };
  }

  /** Connects to a port that the pod was given. No other port of this machine belongs to the pod. */
  async dial(port: number): Promise<Socket> {
    const mapped = this.loopbackPorts.get(port);
    if (!mapped) throw new Error("without namespaces, a pod has only the ports that its containers declare");
    return connectTo(LOOPBACK_IP, mapped);
  }

  close(): Promise<void> {
    for (const port of this.loopbackPorts.values()) this.pool.release(port);
    this.loopbackPorts.clear();
    return Promise.resolve();
  }
}

export async function plainIsolator(): Promise<Isolator> {
  const setEnv = await findEnvSetter();
  const pool = new PortPool();
  const watchdog = new Watchdog();
  return {
    // Nothing is mounted, so no volume has contents to keep.
    volumePlugins: [],
    hasFileOwners: false,
    openTerminal: openHostTerminal,
    createSandbox: () => Promise.resolve(new PlainSandbox(pool, watchdog, setEnv)),
  };
}
