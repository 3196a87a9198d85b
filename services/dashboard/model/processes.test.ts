import { expect, test } from "vitest";
import { controlPlaneOf } from "./processes.ts";

test.each([
  [["a", "b"], ["heal"]],
  [["a"], []],
])("with the hollow nodes %j of two partitioned, hollow-nodes needs %j", (partitioned, remedies) => {
  const agents = partitioned.map((name) => ({
    name: `node-agent/${name}`,
    state: "running",
    impairments: ["partitioned"],
  }));
  const status = {
    components: [{ name: "hollow-nodes", state: "running" }, ...agents],
    nodes: [{ name: "real" }, { name: "a", hollow: true }, { name: "b", hollow: true }],
  };
  expect(controlPlaneOf(status)).toMatchObject([{ name: "hollow-nodes", remedies }]);
});
