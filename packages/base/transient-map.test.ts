import { expect, test } from "vitest";
import { seededRandom } from "./random.ts";
import { TransientMap } from "./transient-map.ts";

test("holds what a Map would, in the same order, across its renewals", () => {
  const random = seededRandom(1);
  const maps = [new TransientMap(), new Map()];
  for (let step = 0; step < 10_000; step++) {
    const [added, deleted] = [random.below(200), random.below(200)];
    for (const map of maps) {
      map.set(added, step);
      map.delete(deleted);
    }
    if (step % 50 === 0) expect(maps[0].values()).toEqual([...maps[1].values()]);
  }
});
