import { expect, test } from "vitest";
import { RecentMap } from "./recent-map.ts";

test("when it is full, the entry that was set longest ago goes", () => {
  const map = new RecentMap(2);
  for (const key of ["a", "b", "a", "c"]) map.set(key, key);
  expect(["a", "b", "c"].map((key) => map.get(key))).toEqual(["a", undefined, "c"]);
});
