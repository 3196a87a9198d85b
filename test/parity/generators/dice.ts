import { createHash } from "node:crypto";

/** Choices that follow from a seed alone. It shares no code with the product, whose changes must not move them. */
export function diceFor(seed) {
  let rolls = 0;
  const below = (count) => createHash("sha256").update(`${seed} ${rolls++}`).digest().readUInt32BE() % count;
  return {
    below,
    pick: (list) => list[below(list.length)],
    /** What `make` gives in this percentage of rolls, and otherwise undefined. */
    maybe: (percent, make) => (below(100) < percent ? make() : undefined),
    some: (least, most, make) => Array.from({ length: least + below(most - least + 1) }, (_, at) => make(at)),
  };
}
