import { expect, test } from "vitest";
import { MAX_NODES } from "#protocol/names/network";
import { DEFAULT_SHAPE } from "#protocol/settings/cluster-config";
import { initialMembership, withNode, withoutNode } from "./membership.ts";

const declared = (...names) => ({
  nodes: names.map((name, n) => ({ ...DEFAULT_SHAPE, name, index: n + 1, zone: "zone-a" })),
  pools: [{ name: "burst", shape: DEFAULT_SHAPE, zones: ["x", "y"], min: 1, max: 2 }],
});
const add = (membership, request = {}) => withNode(membership, request)[0];
const summary = ({ nodes }) => nodes.map(({ name, index, zone }) => `${name} ${index} ${zone}`);

test("a new node takes neither the name nor the address of one that left", () => {
  const [rest] = withoutNode(initialMembership(declared("node-1", "node-2")), "node-2");
  expect(summary(add(rest))).toEqual(["node-1 1 zone-a", "node-3 3 zone-b"]);
});

test("addresses are used in rotation, and run out only at the limit", () => {
  let membership = initialMembership(declared("node-1"));
  while (membership.nodes.length < MAX_NODES) membership = add(membership);
  expect(() => add(membership)).toThrow("at most 200 nodes");
  expect(withNode(withoutNode(membership, "node-7")[0], {})[1].index).toBe(7);
});

test("a pool keeps to its zones and bounds", () => {
  const one = add(initialMembership(declared()), { pool: "burst" });
  const two = add(one, { pool: "burst" });
  expect(summary(two)).toEqual(["burst-1 1 x", "burst-2 2 y"]);
  expect(() => add(two, { pool: "burst" })).toThrow("pool burst is at its maximum of 2");
  expect(() => withoutNode(one, "burst-1")).toThrow("pool burst is at its minimum of 1");
  expect(() => add(one, { pool: "burst", zone: "z" })).toThrow("not in zone z; it is in x, y");
  expect(() => add(one, { pool: "bust" })).toThrow('there is no pool "bust"; there is burst');
  expect(() => add(one, { name: "burst-1" })).toThrow("there is a node burst-1 already");
});

test("kept nodes come back, unless the file's have changed; a name then keeps its address", () => {
  const kept = JSON.parse(JSON.stringify(add(initialMembership(declared("a", "b")))));
  expect(initialMembership(declared("a", "b"), kept)).toEqual(kept);
  expect(summary(initialMembership(declared("b", "c"), kept))).toEqual(["b 2 zone-a", "c 1 zone-a"]);
});

test("hollow nodes have names and addresses of their own, and a kept node cannot change its kind", () => {
  const real = { name: "node-1", index: 1, zone: "zone-a" };
  const kept = initialMembership({ nodes: [real], pools: [] });
  const [mixed, hollow] = withNode(kept, { hollow: true });
  expect(hollow).toMatchObject({ name: "hollow-1", index: 256 });
  expect(withNode(mixed, {})[1]).toMatchObject({ name: "node-2", index: 2 });
  expect(() => initialMembership({ nodes: [{ ...real, hollow: true }], pools: [] }, kept)).toThrow(
    "kept as a real node",
  );
});
