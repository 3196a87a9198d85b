import { expect, test } from "vitest";
import { HostDiskGuard } from "./host-disk.ts";

const RESERVE = 800;

/** Checks once a second. Each step is the host's free space and what the writer has written by then. */
function blamedAt(steps) {
  let [free, written] = [];
  const guard = new HostDiskGuard(() => free, RESERVE, "toDisk");
  const writer = { processes: { writtenBytes: () => ({ toDisk: written }) } };
  return steps.findIndex((step, at) => {
    [free, written] = step;
    return guard.offenders([writer], at * 1000).length > 0;
  });
}

test.each([
  [
    "a writer that uses up the reserve is blamed",
    [
      [900, 500],
      [790, 610],
      [700, 700],
    ],
    2,
  ],
  [
    "one above the reserve is not",
    [
      [5000, 0],
      [3000, 2000],
      [801, 4199],
    ],
    -1,
  ],
  [
    "nor one that writes little to a disk that is nearly full",
    [
      [500, 0],
      [490, 10],
      [480, 20],
    ],
    -1,
  ],
  [
    "nor one beside something else that fills the disk",
    [
      [700, 500],
      [500, 501],
      [300, 502],
    ],
    -1,
  ],
  [
    "nor one that overwrites its own files",
    [
      [500, 500],
      [500, 900],
      [500, 1300],
    ],
    -1,
  ],
])("%s", (_name, steps, at) => {
  expect(blamedAt(steps)).toBe(at);
});
