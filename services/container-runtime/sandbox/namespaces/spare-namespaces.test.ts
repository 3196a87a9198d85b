import { expect, test } from "vitest";
import { SpareNamespaces } from "./spare-namespaces.ts";

const PLAN = { ip: "10.244.1.2", idMap: "0 1 65536\n" };

function withSpare({ isIntact = true } = {}) {
  const history = [];
  let count = 0;
  const spares = new SpareNamespaces((plan) => {
    const id = ++count;
    history.push(`made ${id}`);
    const close = () => Promise.resolve().then(() => void history.push(`closed ${id}`));
    return { id, plan, isIntact: () => Promise.resolve(isIntact), close };
  });
  spares.prepare(PLAN);
  return { spares, history };
}

test("a node has one spare at most, which goes to one pod", async () => {
  const { spares } = withSpare();
  spares.prepare(PLAN);
  const taken = await Promise.all([spares.take(PLAN), spares.take(PLAN)]);
  expect(taken.map(({ id }) => id)).toEqual([1, 2]);
});

test.each([["10.244.1.3"], [undefined]])("a pod at %s leaves the spare for the next", async (ip) => {
  const { spares } = withSpare();
  expect(await spares.take({ ...PLAN, ip })).toMatchObject({ id: 2, plan: { ip } });
  expect((await spares.take(PLAN)).id).toBe(1);
});

test.each([
  ["has other ids", {}, { ...PLAN, idMap: "0 1 5\n" }],
  ["is damaged", { isIntact: false }, PLAN],
])("a spare that %s is gone before its address is used again", async (_name, options, plan) => {
  const { spares, history } = withSpare(options);
  expect(await spares.take(plan)).toMatchObject({ id: 2, plan });
  expect(history).toEqual(["made 1", "closed 1", "made 2"]);
});
