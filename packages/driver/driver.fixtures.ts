import { FakeClock } from "#base/fake-clock";
import { seededRandom } from "#base/random";
import { ALL_CAPABILITIES } from "./capabilities.ts";

/** The error with which `start` rejects, so that a test can tell that a run got as far as starting a cluster. */
export const STARTED = "the driver was asked for a cluster";

/** A driver that lacks these capabilities, and has no cluster to give. */
export const driverWithout = (...missing) => ({
  name: "limited",
  capabilities: new Set([...ALL_CAPABILITIES].filter((capability) => !missing.includes(capability))),
  clock: new FakeClock(),
  random: seededRandom(1),
  start: () => Promise.reject(new Error(STARTED)),
});

/** The dependencies of `run` and `check`, with no output. */
export const runDepsOf = (driver) => ({
  driver,
  output: { print() {}, remark() {} },
  listenForInterrupt: () => new AbortController().signal,
});
