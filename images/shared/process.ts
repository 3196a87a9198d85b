import { writeSync } from "node:fs";
import { errnoOf, messageOf, UserError } from "#base/errors";

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Written at once, so that a line is not lost to an exit or a hang. It also spares loading Node's streams. */
export function log(line: string, fd: 1 | 2 = 1): void {
  try {
    writeSync(fd, `${line}\n`);
  } catch (error) {
    // EAGAIN: the log is full, and serving matters more. Otherwise its reader, the runtime, is gone.
    if (errnoOf(error) !== "EAGAIN") process.exit(1);
  }
}

function stayAlive(): void {
  setInterval(() => undefined, MAX_TIMER_MS);
}

/** The first process of a PID namespace gets only the signals that it handles. */
export function onStopSignal(handle: () => void): void {
  for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, handle);
}

const ENGINE_FLAGS = [
  // Under load V8 would grow its young generation past a small memory limit.
  "--semi-space-growth-factor=1",
  // It wins back 1 MiB for the CPU of 30 probes, in all replicas at once.
  "--no-memory-reducer-for-small-heaps",
];

/** Set on the command line, any V8 flag voids the code cache of Node's own modules and adds a third to start-up. */
function tuneEngine(): void {
  for (const flag of ENGINE_FLAGS) process.getBuiltinModule("node:v8").setFlagsFromString(flag);
}

/** Runs a program, and ends it with one line if it cannot go on. */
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

/** A longer timer would fire at once, so a wait of more than 24 days is cut to that. */
export function after(ms: number, callback: () => void): void {
  setTimeout(callback, Math.min(ms, MAX_TIMER_MS));
}

/** What a Go program that handles no signals does as a container's first process. */
export const exitAsGoDoes = (): never => process.exit(2);
