import { expect, test } from "vitest";
import { resolveTarget } from "./targets.ts";

const view = {
  nodes: [
    { name: "a", zone: "east" },
    { name: "b", zone: "west" },
    { name: "c", zone: "east" },
  ],
  components: ["nats", "hpa/1", "hpa/2", "node-agent/a", "container-runtime/a"],
  leaderOf: () => ["hpa/2"],
};

test.each([
  ["nats", [], ["nats"]],
  ["hpa", [], ["hpa/1", "hpa/2"]],
  ["hpa/1", [], ["hpa/1"]],
  ["hpa/leader", [], ["hpa/2"]],
  ["node-agent/a", [], ["node-agent/a"]],
  ["node/b", ["b"], ["node-agent/b", "container-runtime/b"]],
  ["zone/east", ["a", "c"], ["node-agent/a", "container-runtime/a", "node-agent/c", "container-runtime/c"]],
])("resolves %s", (text, nodes, components) => {
  const target = resolveTarget(text, view);
  expect([target.nodes.map(({ name }) => name), target.components]).toEqual([nodes, components]);
});

test.each([
  ["zone/north", 'there is no zone "north"; there is east, west'],
  ["node", 'there is no node ""; there is a, b, c'],
  ["hpa/3", "there is hpa/leader, hpa/1, hpa/2"],
  ["node-agent", "there is node-agent/a"],
  ["nats/leader", "is not a target"],
  ["supervisor", "is not a target"],
])("refuses %s", (text, message) => {
  expect(() => resolveTarget(text, view)).toThrow(message);
});
