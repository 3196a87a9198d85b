import { GENERATORS } from "../generators/all.ts";
import { KNOWN_DIFFERENCES } from "../known-differences.ts";
import { differences } from "./compare.ts";
import { play } from "./play.ts";
import { readRecordings } from "./recordings.ts";

export const excusesFor = (id) => (line) => KNOWN_DIFFERENCES[id]?.test(line) ?? false;

/** Plays a scenario, and gives how it differs from its recording. */
export async function check(target, scenario, { durations = target.speed === 1 } = {}) {
  const lines = readRecordings(scenario.area).get(scenario.name);
  if (!lines) return ["there is no recording: run `make parity`"];
  return differences(lines, await play(target, scenario, { lines, excuses: excusesFor(scenario.id) }), {
    durations,
  });
}

/** Runs a generator, and gives how each of its cases differs, by id. */
export async function checkGenerated(target, generator) {
  const [recorded, seen] = [readRecordings(generator), await GENERATORS[generator].run(target)];
  const names = [...new Set([...recorded.keys(), ...seen.keys()])];
  return new Map(
    names.map((name) => [
      `${generator}: ${name}`,
      differences(recorded.get(name) ?? [], seen.get(name) ?? []),
    ]),
  );
}
