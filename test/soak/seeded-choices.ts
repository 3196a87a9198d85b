import { seededRandom } from "#base/random";

/** Random choices that follow from a seed alone. */
export function seededChoices(seed) {
  const random = seededRandom(seed);
  const below = (bound) => random.below(bound);
  const between = (least, most) => least + below(most - least + 1);
  const pick = (choices) => choices[between(0, choices.length - 1)];
  return {
    between,
    pick,
    /** Picks from `[weight, choice]` pairs. */
    weighted: (pairs) => pick(pairs.flatMap(([weight, choice]) => Array(weight).fill(choice))),
  };
}
