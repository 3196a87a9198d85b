import { expect, test } from "vitest";
import { RememberedCounts } from "./remembered-counts.ts";

test("a count stays right across the limits on changes and on counts", () => {
  const remembered = new RememberedCounts();
  let [pods, recounts] = [0, 0];
  const count = () => {
    recounts++;
    const counts = { pods, adjustCounts: (_pod, _node, sign) => (counts.pods += sign) };
    return counts;
  };
  for (; pods < 10_000; pods++) {
    if (pods % 7 === 0) expect(remembered.get(["often"], count).pods).toBe(pods);
    if (pods > 9000) remembered.get([pods], count);
    remembered.notePod({}, {}, 1);
  }
  // Once at first, twice for the changes, and three times for the 999 other counts.
  expect(recounts - 999).toBe(6);
});
