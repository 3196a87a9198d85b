import { Clock, type TimeSource } from "./clock.ts";
import type { SpeedHistory } from "./time.ts";

const machineTime: TimeSource = {
  epochMs: () => Date.now(),
  // `performance.now` has the same clock, but its first use loads eight of Node's modules.
  monotonicMs: () => process.uptime() * 1000,
  nextTurn: (callback) => void setImmediate(callback),
  setTimer(delayMs, callback) {
    const timeout = setTimeout(callback, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
};

export const systemClock = (history: SpeedHistory = []): Clock => new Clock(machineTime, history);
