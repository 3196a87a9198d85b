// A lower bound of what Kubernetes estimates that an expression may cost, for the largest values of its types.
// It counts loops, reads and searches in strings at the prices of checker/cost.go in google/cel-go, and nothing else.
import { sum } from "#base/collections";
import type { CelType } from "../cel-engine.ts";
import { COST_PER_CHARACTER, COST_PER_PATTERN_CHARACTER } from "./cost.ts";
import type { Node } from "./syntax.ts";

const UNIT_COST_CALLS = new Set(["size", "!_", "@not_strictly_false", "@index"]);

export function leastEstimateOf(root: Node, types: ReadonlyMap<Node, CelType>): number {
  function sizeOf(node: Node | undefined): number {
    if (node?.kind === "constant" && node.value.case === "stringValue") return [...node.value.value].length;
    return (node && types.get(node)?.maxSize) ?? 0;
  }

  function ownCostOf(name: string, [first, second]: readonly Node[]): number {
    const traversal = (size: number): number => Math.ceil(size * COST_PER_CHARACTER);
    const isOnString = first !== undefined && types.get(first)?.name === "string";
    if (name === "@select") return first && types.get(first)?.name !== "dyn" ? 1 : 0;
    if (!isOnString) return UNIT_COST_CALLS.has(name) ? 1 : 0;
    if (name === "matches")
      return traversal(sizeOf(first)) * Math.ceil(sizeOf(second) * COST_PER_PATTERN_CHARACTER);
    if (name === "contains") return traversal(sizeOf(first)) * traversal(sizeOf(second));
    return name === "_==_" || name === "_!=_" ? traversal(Math.min(sizeOf(first), sizeOf(second))) : 0;
  }

  function costOf(node: Node): number {
    switch (node.kind) {
      case "constant":
        return 0;
      case "identifier":
        return 1;
      case "list":
        return sum(node.items, costOf);
      case "bind":
        return costOf(node.value);
      case "loop":
        return costOf(node.range) + sizeOf(node.range) * (costOf(node.condition) + costOf(node.step));
      case "call": {
        const costs = node.args.map(costOf);
        if (node.name === "_?_:_") return (costs[0] ?? 0) + Math.max(...costs.slice(1));
        return sum(costs) + ownCostOf(node.name, node.args);
      }
    }
  }

  return costOf(root);
}
