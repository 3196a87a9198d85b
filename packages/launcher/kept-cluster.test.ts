import { expect, test } from "vitest";
import { hasStaleEndpoint } from "./kept-cluster.ts";

const ENDPOINT = {
  addresses: ["10.244.1.2"],
  conditions: { serving: true },
  nodeName: "node-1",
  targetRef: { uid: "web" },
};
const restartedAt = (podIP) => [{ metadata: { uid: "web" }, status: { podIP } }];

test.each([
  ["of a pod that has not restarted is stale", {}, [], true],
  ["at a restarted pod's old address is stale", {}, restartedAt("10.244.1.3"), true],
  ["at a restarted pod's address is current", {}, restartedAt("10.244.1.2"), false],
  ["that takes no traffic does no harm", { conditions: { serving: false } }, [], false],
  ["on a hollow node is not waited for", { nodeName: "hollow-1" }, [], false],
  ["that names no pod is not waited for", { targetRef: undefined }, [], false],
])("an endpoint %s", (_name, change, restarted, isStale) => {
  const slices = [{}, { endpoints: [{ ...ENDPOINT, ...change }] }];
  expect(hasStaleEndpoint(slices, ["node-1"], restarted)).toBe(isStale);
});
