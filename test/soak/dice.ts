import { seededRandom } from "#base/random";

/** The same seed gives the same throws. */
export function dice(seed) {
  const random = seededRandom(seed);
  const below = (bound) => random.below(bound);
  const between = (least, most) => least + below(most - least + 1);
  const pick = (choices) => choices[between(0, choices.length - 1)];
  return {
    between,
    pick,
    /** From `[weight, choice]` pairs. */
    weighted: (pairs) => pick(pairs.flatMap(([weight, choice]) => Array(weight).fill(choice))),
  };
}
