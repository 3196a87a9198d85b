import { writeSync } from "node:fs";
import { errnoOf, messageOf, UserError } from "#base/errors";

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Writes a log line synchronously, so that an exit or a hang cannot lose it and Node's streams need not be loaded. */
export function log(line: string, fd: 1 | 2 = 1): void {
  try {
    writeSync(fd, `${line}\n`);
  } catch (error) {
    // EAGAIN means that the pipe is full, and serving matters more than the line. Any other error means that the
    // runtime is gone.
    if (errnoOf(error) !== "EAGAIN") process.exit(1);
  }
}

/** The `performance` global would load a dozen of Node's modules. */
export const monotonicMs = (): number => process.uptime() * 1000;

function stayAlive(): void {
  setInterval(() => undefined, MAX_TIMER_MS);
}

/** Handles SIGTERM and SIGINT. The first process of a PID namespace receives only the signals that it handles. */
export function onStopSignal(handle: () => void): void {
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, handle);
}

const ENGINE_FLAGS = [
  // Under load V8 would grow its young generation past a small memory limit.
  "--semi-space-growth-factor=1",
  // The memory reducer frees 1 MiB at the CPU cost of 30 probes, and does so in all replicas at once.
  "--no-memory-reducer-for-small-heaps",
];

/**
 * Sets V8's flags after start-up. On the command line they would invalidate the code cache of Node's own modules,
 * and make start-up a third slower. The stand-in loads few of those, so its runtime does give it a command line.
 */
function tuneEngine(): void {
  if (process.execArgv.length > 0) return;
  for (const flag of ENGINE_FLAGS) process.getBuiltinModule("node:v8").setFlagsFromString(flag);
}

/** Runs an image's program. An expected error ends it with a one-line message, and any other with a stack trace. */
export function run(name: string, main: (args: readonly string[]) => void | Promise<void>): void {
  const fail = (error: unknown): never => {
    const expected = error instanceof UserError || errnoOf(error) !== undefined;
    const detail = !expected && error instanceof Error ? error.stack : undefined;
    log(`${name}: ${detail ?? messageOf(error)}`, 2);
    process.exit(1);
  };
  process.on("uncaughtException", fail);
  stayAlive();
  (async () => main(process.argv.slice(2)))().then(tuneEngine, fail);
}

/** Calls back after a delay. A delay of more than 24 days is cut to that, because Node would fire it at once. */
export function after(ms: number, callback: () => void): void {
  setTimeout(callback, Math.min(ms, MAX_TIMER_MS));
}

/** Exits as a Go program does on SIGTERM when it is a container's first process and handles no signals. */
export const exitAsGoDoes = (): never => process.exit(2);
