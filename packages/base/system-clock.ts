import { Clock, type TimeSource } from "./clock.ts";
import type { SpeedHistory } from "./time.ts";

const machineTime: TimeSource = {
  epochMs: () => Date.now(),
  monotonicMs: () => performance.now(),
  nextTurn: (callback) => void setImmediate(callback),
  setTimer(delayMs, callback) {
    const timeout = setTimeout(callback, delayMs);
    return { cancel: () => clearTimeout(timeout) };
  },
};

export const systemClock = (history: SpeedHistory = []): Clock => new Clock(machineTime, history);
