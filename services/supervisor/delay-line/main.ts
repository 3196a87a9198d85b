// Delays packets where the kernel has no netem. It runs in one network namespace while a delay is in force there, with
// the descriptor of a tun device as its last argument.
import { read, writeSync } from "node:fs";
import { systemClock } from "#base/system-clock";
import { systemRandom } from "#base/system-random";
import { DelayLine } from "./delay-line.ts";

const device = Number(process.argv.at(-1));
const buffer = Buffer.alloc(2 ** 16);

/** An ordinary exit would wait for the thread that is blocked in `read`. */
const exit = (): void => void process.kill(process.pid, "SIGKILL");

function fail(error: Error): void {
  writeSync(process.stderr.fd, `${error.message}\n`);
  exit();
}

const line = new DelayLine((frame) => void writeSync(device, frame), systemClock(), systemRandom);

function readFrame(): void {
  read(device, buffer, 0, buffer.length, null, (error, length) => {
    if (error) return fail(error);
    line.receive(buffer.subarray(0, length));
    readFrame();
  });
}

process.on("uncaughtException", fail);
// The input closes when the supervisor ends, however that happens.
process.stdin.on("close", exit).resume();
readFrame();
process.stdout.write("ready\n");
