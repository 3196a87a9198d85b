import { expect, test } from "vitest";
import { testDeps } from "#base/deps.fixtures";
import { ObjectCache } from "#component/object-cache";
import { ZONE_LABEL } from "#kube/node-affinity";
import { RoutingTable } from "../routing/table.ts";
import { anEndpoint, aService, aSlice, cachesOf } from "../services.fixtures.ts";
import { ClusterRules } from "./cluster-rules.ts";

const booted = (index, pid) => ({ pid, node: { name: `node-${index}`, index, zone: "a" } });

/** Two nodes, whose first processes are 1 and 2. The control plane's namespace counts as 0. */
async function setUp() {
  const deps = testDeps();
  const caches = cachesOf(aService("web"), aSlice("web", [anEndpoint(2)]));
  const scripts = new Map();
  const state = { nodes: undefined, failing: undefined, slow: undefined };
  const namespaceOf = (pid = 0) => ({
    async nft(script) {
      if (state.failing === pid) throw new Error("nft: no memory");
      await state.slow;
      scripts.set(pid, `${scripts.get(pid) ?? ""}${script}\n`);
      return "\tmap endpoints-g1 {\n\tchain prerouting {\n";
    },
  });
  const watchNodes = () => (state.nodes = new ObjectCache());
  const rules = new ClusterRules(new RoutingTable(caches, 100, deps), { ...deps, namespaceOf, watchNodes });
  rules.setNodes([booted(1, 1), booted(2, 2)]);
  /** What was applied in each namespace over this time. */
  const appliedIn = async (ms) => {
    scripts.clear();
    await deps.clock.advance(ms);
    return Object.fromEntries(scripts);
  };
  await appliedIn(0);
  return { rules, state, appliedIn, route: (...endpoints) => caches.put(aSlice("web", endpoints)) };
}

const TO_POD_3 = expect.stringContaining("10.244.1.3 . 8080");

test("a change reaches every namespace after the routing delay, and nothing is done at rest", async () => {
  const { appliedIn, route, state } = await setUp();
  route(anEndpoint(3));
  expect(await appliedIn(99)).toEqual({});
  expect(await appliedIn(1)).toEqual({ 0: TO_POD_3, 1: TO_POD_3, 2: TO_POD_3 });
  expect(await appliedIn(3_600_000)).toEqual({});
  expect(state.nodes).toBeUndefined();
});

test("routes count as applied only once nft has finished", async () => {
  const { rules, state, appliedIn, route } = await setUp();
  let [finish, isApplied] = [undefined, false];
  state.slow = new Promise((resolve) => (finish = resolve));
  route(anEndpoint(3));
  await appliedIn(100);
  void rules.whenApplied().then(() => (isApplied = true));
  await appliedIn(1000);
  expect(isApplied).toBe(false);
  finish();
  await appliedIn(0);
  expect(isApplied).toBe(true);
});

test("a node that is cut off keeps its rules until it is back", async () => {
  const { rules, appliedIn, route } = await setUp();
  rules.setCutOff(["node-2"]);
  route(anEndpoint(3));
  expect(await appliedIn(60_000)).toEqual({ 0: TO_POD_3, 1: TO_POD_3 });
  rules.setCutOff([]);
  expect(await appliedIn(0)).toEqual({ 2: TO_POD_3 });
});

test("a node that joins, or boots again, gets all the rules", async () => {
  const { rules, appliedIn } = await setUp();
  rules.setNodes([booted(1, 1), booted(2, 7), booted(3, 8)]);
  const all = expect.stringMatching(/^create table[^]*10.244.1.2 . 8080/);
  expect(await appliedIn(0)).toEqual({ 7: all, 8: all });
});

test("after a failure the node's table is built afresh beside the old one, which is then deleted", async () => {
  const { state, appliedIn, route } = await setUp();
  state.failing = 1;
  route(anEndpoint(3));
  expect(await appliedIn(100)).toEqual({ 0: TO_POD_3, 2: TO_POD_3 });
  state.failing = undefined;
  const { 1: scripts } = await appliedIn(1000);
  expect(scripts).toMatch(
    /endpoints-g2 .*10.244.1.3[^]*flush chain \S+ \S+ prerouting[^]*delete map \S+ \S+ endpoints-g1/,
  );
  expect(scripts).not.toContain("delete chain");
});

test("a node follows its zone label once a Service has hints", async () => {
  const { state, appliedIn, route } = await setUp();
  const inZone = (n, name) => anEndpoint(n, {}, { hints: { forZones: [{ name }] } });
  route(inZone(2, "a"), inZone(3, "b"));
  expect(Object.keys(await appliedIn(100))).toEqual(["0"]);
  state.nodes.put("node-2", { metadata: { name: "node-2", labels: { [ZONE_LABEL]: "b" } } });
  expect(await appliedIn(0)).toEqual({ 2: TO_POD_3 });
});
