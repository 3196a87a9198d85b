import { expect, test } from "vitest";
import { TimeSlicer } from "./time-slicer.ts";

/** A slicer with a budget of 3, on an event loop that the test turns. */
function slicing() {
  const callbacks = [];
  const slicer = new TimeSlicer({ nextTurn: (callback) => callbacks.push(callback) }, 3);
  const done = [];
  function* work(name, steps) {
    for (let step = 0; step < steps; step++) {
      done.push(name);
      yield 1;
    }
    return name;
  }
  async function turn() {
    for (const callback of callbacks.splice(0)) callback();
    await new Promise(setImmediate);
    return done.splice(0).join("");
  }
  return { slicer, work, done, turn };
}

test("a little work needs no further turn", async () => {
  const { slicer, work } = slicing();
  expect(await slicer.run(work("a", 2))).toBe("a");
});

test("simultaneous computations share each turn's budget", async () => {
  const { slicer, work, done, turn } = slicing();
  const results = Promise.all([slicer.run(work("a", 4)), slicer.run(work("b", 4))]);
  expect([done.splice(0).join(""), await turn(), await turn()]).toEqual(["aaa", "abb", "bb"]);
  expect(await results).toEqual(["a", "b"]);
});
