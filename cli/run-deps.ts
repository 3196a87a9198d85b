import type { Clock } from "#base/clock";
import { systemRandom } from "#base/system-random";
import type { RunDeps } from "#drill/run-files";
import { interruption } from "#host/interruption";
import { LiveDriver } from "#launcher/live-driver";
import { terminalOutput } from "./terminal.ts";

/** Chooses the driver for `run` and `check`. */
export const runDeps = (clock: Clock): RunDeps => ({
  driver: new LiveDriver(clock, systemRandom),
  output: terminalOutput(),
  listenForInterrupt: () => interruption(clock),
});
