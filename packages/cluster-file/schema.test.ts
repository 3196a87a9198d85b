import { expect, test } from "vitest";
import { validate } from "#input/validate";
import { clusterFile, configOf } from "./schema.ts";

const read = (value) => configOf("test", validate(clusterFile, { value, locate: () => "file" }), "none");

test("pools take the place of the default nodes, and start at their count", () => {
  const pools = [
    { name: "a", zones: ["x", "y"], max: 5, count: 3 },
    { name: "b", max: 1 },
  ];
  expect(read({ pools }).nodes.map(({ name, zone, index }) => `${name} ${zone} ${index}`)).toEqual([
    "a-1 x 1",
    "a-2 y 2",
    "a-3 x 3",
  ]);
  expect(read({ pools, nodes: 1 }).nodes.map(({ pool }) => pool)).toEqual([undefined, "a", "a", "a"]);
});

const pool = { name: "a", max: 2 };
test.each([
  [{ pools: [{ ...pool, min: 3 }] }, "pools[0].max is below min, 3"],
  [{ pools: [{ ...pool, count: 3 }] }, "pools[0].count must be from min to max, 0 to 2"],
  [{ pools: [pool, pool] }, "pools[1] is a second pool named a"],
  [{ pools: [{ ...pool, name: "node" }], nodes: 1 }, "pools[0] would name its nodes as node node-1 is named"],
  [{ pools: [pool], nodes: 199 }, "pools could grow the cluster to 201 nodes"],
  [{ pools: [pool], nodes: 1e12 }, "nodes must be at most 200"],
  [{ hollowNodes: 5000, pools: [{ name: "p", max: 1, hollow: true }] }, "5001 hollow nodes"],
  [{ hollowNodes: 1, nodes: [{ name: "hollow-1" }] }, "hollowNodes would name a second node hollow-1"],
  [{ pools: [{ name: "p", max: 201 }] }, "201 nodes, and 200 is the most"],
  [{ pools: [{ ...pool, provisioningTime: 90 }] }, "must be a duration from 0s to 10m, not 90"],
  [{ store: { urls: ["localhost:2379"] } }, "store.urls must be like http://HOST:2379"],
  [{ store: { urls: ["http://a", "https://b"] } }, "must all use TLS, or none"],
  [{ store: { urls: ["http://a"], caFile: "ca" } }, "must start with https://"],
  [{ store: { urls: ["http://a"], user: "root" } }, "store.user needs passwordFile"],
  [{ nats: { urls: ["nats://me:secret@a"] } }, /^(?!.*secret).*must hold no credentials/],
])("refuses %j", (value, message) => expect(() => read(value)).toThrow(message));
