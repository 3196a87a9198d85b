import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { UserError } from "#base/errors";
import { entryText } from "#faults/fault-log";
import { describeFault } from "#faults/request";
import { Faults } from "./faults.ts";

function setUp() {
  const deps = testDeps();
  let enforced = [];
  const traffic = {
    check({ target }) {
      if (target === "svc/absent") throw new UserError("there is no svc/absent");
    },
    async enforce(rules) {
      enforced = rules;
      if (rules.some(({ target }) => target === "svc/broken")) throw new UserError("nft failed");
    },
    impacts: async () => new Map(enforced.map(({ id }) => [id, { hits: [{ peer: "pod/a", count: id }] }])),
  };
  const faults = new Faults({ all: [] }, () => [], {}, deps, { traffic });
  return {
    faults,
    apply: (verb, target, amount, options, forMs) => faults.apply({ verb, target, amount, options, forMs }),
    inForce: () => enforced.map(describeFault),
    async pass(ms) {
      await deps.clock.advance(ms);
      await faults.runExclusive(async () => {});
    },
  };
}

test("rules overlap on one target, and heal ends those from one peer or all", async () => {
  const { faults, apply, inForce } = setUp();
  await apply("delay", "svc/db", 100);
  await apply("delay", "service/db", 50, { from: "deploy/web" });
  await apply("drop", "svc/db", 0.05, { from: "deploy/web" });
  await apply("kill", "dns");
  expect(inForce()).toHaveLength(4);
  expect(await apply("heal", "svc/db", 0, { from: "deployment/web" })).toEqual(["svc/db"]);
  expect(inForce()).toEqual(["delay svc/db by 100ms", "kill dns"]);
  await apply("heal", "svc/db");
  expect(await apply("heal", "svc/db")).toEqual([]);
  await apply("start", "dns");
  expect(inForce()).toEqual([]);
  expect(faults.log.map(entryText).slice(-2)).toEqual(["heal svc/db (delay by 100ms)", "start dns (kill)"]);
  expect(faults.rules.all.map(({ hits, toMs }) => [hits[0].count, toMs > 0])).toEqual(
    [1, 2, 3, 4].map((count) => [count, true]),
  );
});

test("a later rule for the same fault replaces the earlier, whose timer then ends nothing", async () => {
  const { apply, inForce, pass } = setUp();
  await apply("delay", "svc/db", 100, {}, 1000);
  expect(await apply("delay", "svc/db", 100)).toEqual([]);
  await apply("delay", "svc/db", 300, {}, 5000);
  await pass(1000);
  expect(inForce()).toEqual(["delay svc/db by 300ms"]);
  await pass(4000);
  expect(inForce()).toEqual([]);
});

test.each(["svc/absent", "svc/broken"])("a rule on %s is refused, and leaves the others", async (target) => {
  const { faults, apply, inForce } = setUp();
  await apply("partition", "svc/db");
  await expect(apply("partition", target)).rejects.toThrow(UserError);
  expect([inForce(), faults.log.length]).toEqual([["partition svc/db"], 1]);
});

test("a rule can be healed after its node has been removed", async () => {
  const { apply, inForce } = setUp();
  await apply("delay", "node/gone", 10, { from: "zone/b" });
  expect([await apply("heal", "node/gone"), inForce()]).toEqual([["node/gone"], []]);
});
