import { seededRandom } from "../../services/scheduler/placement/random.ts";

/** The same seed gives the same throws. */
export function dice(seed) {
  const below = seededRandom(seed);
  const between = (least, most) => least + below(most - least + 1);
  const pick = (choices) => choices[between(0, choices.length - 1)];
  return {
    between,
    pick,
    /** From `[weight, choice]` pairs. */
    weighted: (pairs) => pick(pairs.flatMap(([weight, choice]) => Array(weight).fill(choice))),
  };
}
