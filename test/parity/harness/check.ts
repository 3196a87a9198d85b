import { GENERATORS } from "../generators/all.ts";
import { KNOWN_DIFFERENCES } from "../known-differences.ts";
import { differences } from "./compare.ts";
import { readRecordings } from "./recordings.ts";
import { runScenario } from "./run-scenario.ts";

export const isKnownDifferenceIn = (id) => (line) => KNOWN_DIFFERENCES[id]?.test(line) ?? false;

/** Runs a scenario, and returns how its transcript differs from its recording. */
export async function check(target, scenario, { durations = target.speed === 1 } = {}) {
  const lines = readRecordings(scenario.area).get(scenario.name);
  if (!lines) return ["there is no recording: run `make parity`"];
  return differences(lines, await runScenario(target, scenario), { durations });
}

/** Runs a generator, and returns how each of its cases differs, by id. */
export async function checkGenerated(target, generator) {
  const recorded = readRecordings(generator);
  const seen = await GENERATORS[generator].run(target);
  const names = [...new Set([...recorded.keys(), ...seen.keys()])];
  return new Map(
    names.map((name) => [
      `${generator}: ${name}`,
      differences(recorded.get(name) ?? [], seen.get(name) ?? []),
    ]),
  );
}
