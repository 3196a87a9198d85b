import fc from "fast-check";
import { expect, test } from "vitest";
import { Ruleset } from "./ruleset.ts";
import { transactionsOf } from "./statements.ts";
import { addFlowChecks, staleFlowFilters } from "./udp-flows.ts";

const forward = (hosts, more = {}) => ({
  type: "forward",
  addresses: hosts.map((host) => `10.244.1.${host}:8080`),
  hollowCount: 0,
  masquerades: false,
  ...more,
});
const frontend = (host, action, more = {}) => ({
  scope: "all",
  ip: `10.96.0.${host}`,
  protocol: "TCP",
  port: 80,
  action,
  ...more,
});

/** A model of the kernel's table, which refuses what the kernel would. */
class Table {
  elements = new Map();
  /** The rules of each chain. A set has none. */
  objects = new Map();

  apply(change) {
    if (change.type === "element") {
      const id = `${change.map} ${change.key}`;
      expect(this.elements.delete(id), id).toBe(change.exists);
      if (change.value) this.elements.set(id, change.value);
      return;
    }
    for (const statement of change.statements) {
      const [verb, kind, , , name, ...rule] = statement.split(" ");
      expect(this.objects.has(name), statement).toBe(verb === "delete" || kind === "rule");
      if (kind === "rule") this.objects.get(name).push(rule.join(" "));
      else if (verb === "add") this.objects.set(name, []);
      else this.objects.delete(name);
    }
  }

  /** What a new connection could need and not find. */
  get missing() {
    return [...this.elements].flatMap(([id, value]) => {
      if (!value.startsWith("goto")) return [];
      const rules = this.objects.get(value.slice(5))?.join("\n");
      if (!rules) return [value];
      const [, count = 0, first] = /mod (\d+) offset (\d+)/.exec(rules) ?? [];
      const slots = Array.from(
        { length: count },
        (_, n) => `endpoints-g1 ${id.replace(/^\S+ /, "")} . ${Number(first) + n}`,
      );
      const sets = rules.match(/clients-\w+/g) ?? [];
      return [
        ...slots.filter((slot) => !this.elements.has(slot)),
        ...sets.filter((set) => !this.objects.has(set)),
      ];
    });
  }
}

const anyAction = fc.oneof(
  fc.constantFrom({ type: "refuse" }, { type: "drop" }),
  fc
    .tuple(
      fc.shuffledSubarray([2, 3, 4, 5], { minLength: 1 }),
      fc.boolean(),
      fc.constantFrom(undefined, { id: "web", seconds: 9 }),
    )
    .map(([hosts, masquerades, affinity]) => forward(hosts, { masquerades, affinity })),
);
// With three addresses for three Services, they often ask for the same one.
const anyFrontend = fc
  .tuple(fc.integer({ min: 1, max: 3 }), anyAction, fc.constantFrom("all", "internal"))
  .map(([host, action, scope]) => frontend(host, action, { scope }));
const anyUpdate = fc.dictionary(fc.constantFrom("a", "b", "c"), fc.array(anyFrontend, { maxLength: 3 }));

test("after any updates the table is what it would be if built afresh, and it is usable after each change", () => {
  fc.assert(
    fc.property(fc.array(anyUpdate, { minLength: 1, maxLength: 6 }), (updates) => {
      const [ruleset, table, fresh] = [new Ruleset(1), new Table(), new Table()];
      for (const update of updates)
        for (const change of ruleset.update(Object.entries(update)).changes) {
          table.apply(change);
          expect(table.missing).toEqual([]);
        }
      const last = Object.entries(Object.assign({}, ...updates)).reverse();
      for (const change of new Ruleset(1).update(last).changes) fresh.apply(change);
      expect(table).toEqual(fresh);
    }),
    { numRuns: 60 },
  );
});

test("a change to one of many Services touches only what differs", () => {
  const ruleset = new Ruleset(1);
  ruleset.update(Array.from({ length: 200 }, (_, n) => [`s${n}`, [frontend(n, forward([2, 3]))]]));
  const scriptsFor = (hosts) =>
    transactionsOf(ruleset.update([["s7", [frontend(7, forward(hosts))]]]).changes);
  expect(scriptsFor([2, 3])).toEqual([]);
  expect(scriptsFor([2, 4])).toEqual([
    [
      "delete element ip kubedrill-services endpoints-g1 { 10.96.0.7 . 6 . 80 . 1 }",
      "add element ip kubedrill-services endpoints-g1 { 10.96.0.7 . 6 . 80 . 1 : 10.244.1.4 . 8080 }",
    ].join("\n"),
  ]);
});

test("UDP flows are deleted if their pod has left, or if they began before their rule", () => {
  const udp = (host, pods) =>
    frontend(host, forward(pods), { protocol: "UDP", keepsFlowsOn: forward(pods).addresses });
  const checks = new Map();
  addFlowChecks(checks, [
    { from: udp(1, [2, 3]), to: udp(1, [3]) },
    { from: udp(2, [2]), to: udp(2, [2, 3]) },
    { to: udp(3, [2]) },
    { from: udp(4, [2]) },
    { from: frontend(5, forward([2])) },
  ]);
  expect([...checks.keys()]).toEqual(["10.96.0.1:80", "10.96.0.3:80", "10.96.0.4:80"]);

  const flow = (host, [ip, port], state = "") =>
    `udp      17 29 src=10.244.2.9 dst=10.96.0.${host} sport=40000 dport=80 ${state}src=${ip} dst=10.244.2.9 sport=${port} dport=40000 mark=0 use=1`;
  const listing = [
    flow(1, ["10.244.1.2", 8080]),
    flow(1, ["10.244.1.2", 8080]),
    flow(1, ["10.244.1.3", 8080]),
    flow(3, ["10.96.0.3", 80], "[UNREPLIED] "),
    flow(4, ["10.244.1.2", 8080]),
    flow(9, ["10.244.1.2", 8080]),
  ].join("\n");
  expect(staleFlowFilters(listing, checks).map((filter) => `${filter[3]} ${filter[7]}`)).toEqual([
    "10.96.0.1 10.244.1.2",
    "10.96.0.3 10.96.0.3",
    "10.96.0.4 10.244.1.2",
  ]);
});
