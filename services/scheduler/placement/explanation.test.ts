import fc from "fast-check";
import { expect, test } from "vitest";
import { explanationOf } from "./explanation.ts";

test("an explanation names the chosen node, and then the nine best of the others", () => {
  const scores = fc.array(fc.nat(5), { minLength: 2, maxLength: 30, size: "max" });
  fc.assert(
    fc.property(scores, (totals) => {
      const nodes = totals.map((total, at) => ({ name: `n${at}`, total, scores: { only: total } }));
      const chosen = nodes[totals.lastIndexOf(Math.max(...totals))];
      const ranking = { nodes, totals, byPlugin: [{ plugin: "only", weight: 1, scores: totals }] };
      const decision = { type: "placed", nodeName: chosen.name, ranking, refusals: new Map() };
      const others = nodes.filter((node) => node !== chosen).sort((a, b) => b.total - a.total);
      expect(explanationOf(decision, {}).nodes).toEqual([chosen, ...others.slice(0, 9)]);
    }),
  );
});
