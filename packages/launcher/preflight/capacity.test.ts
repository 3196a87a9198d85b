import { expect, test } from "vitest";
import { describeCapacity } from "./capacity.ts";

const GIB = 2 ** 30;

test.each([
  [undefined, "ok", "16.0 GiB"],
  [0, "ok", "16.0 GiB"],
  [2 ** 64, "ok", "16.0 GiB"],
  [4 * GIB, "ok", "a memory limit of 4.0 GiB"],
  [GIB / 2, "limited", "a memory limit of 0.5 GiB; use fewer nodes, or raise the limit to 2 GiB"],
])("a memory limit of %s on a machine of 16 GiB is %s", (limitBytes, state, words) => {
  expect(describeCapacity({ cores: 2, load: 0, machineBytes: 16 * GIB, limitBytes })).toEqual({
    state,
    detail: `2 cores at load 0.0, ${words}`,
  });
});
