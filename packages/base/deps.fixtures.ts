import { pino } from "pino";
import { Registry } from "prom-client";
import { samplesNamed } from "#telemetry/exposition";
import { FakeClock } from "./fake-clock.ts";
import { seededRandom } from "./random.ts";

/** A fake clock, seeded randomness, a silent log and an empty registry. */
export const testDeps = (clock = new FakeClock()) => ({
  clock,
  random: seededRandom(1),
  log: pino({ level: "silent" }),
  metrics: new Registry(),
});

/** The value of a metric. A histogram's are named with `_sum` and `_count`. */
export async function sampleOf(metrics, name) {
  return samplesNamed(await metrics.metrics(), name)[0]?.value;
}

/** Shows a promise's state without waiting for it. */
export function outcomeOf(promise) {
  const outcome = { state: "pending" };
  promise.then(
    (value) => Object.assign(outcome, { state: "resolved", value }),
    (error) => Object.assign(outcome, { state: "rejected", error }),
  );
  return outcome;
}

/** A promise that a test settles by hand. */
export function deferred() {
  const handles = {};
  const promise = new Promise((resolve, reject) => Object.assign(handles, { resolve, reject }));
  return { promise, ...handles };
}
