import { createHash } from "node:crypto";

/** Random choices that follow from a seed alone. Recordings depend on them, so they share no code with the product. */
export function seededChoices(seed) {
  let draws = 0;
  const below = (count) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % count;
  return {
    below,
    pick: (list) => list[below(list.length)],
    /** Returns the result of `make` this percentage of the time, and otherwise undefined. */
    maybe: (percent, make) => (below(100) < percent ? make() : undefined),
    some: (least, most, make) => Array.from({ length: least + below(most - least + 1) }, (_, at) => make(at)),
  };
}
