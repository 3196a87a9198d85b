import { expect, test } from "vitest";
import { seededRandom } from "#base/random";
import { flowsAt, rangeHolds } from "./flows.ts";
import { delayStepsOf, keyOfDelay, rateQueuesOf } from "./queue-plan.ts";

const NODES = ["a", "b", "c"].map((zone, at) => ({ name: `n${at + 1}`, index: at + 1, zone }));
const PODS = {
  "svc/db": ["10.244.1.2", "10.244.2.2"],
  "deploy/web": ["10.244.1.3", "10.244.3.3"],
  "deploy/none": [],
};

const aRule = (verb, target, amount = 0, options = {}) => ({ id: 1, verb, target, amount, options });
const at = (index, rules, zoneLatency = []) =>
  flowsAt(NODES[index - 1], { rules, zoneLatency, nodes: NODES, podIpsOf: (target) => PODS[target] });
const ends = (flows) =>
  flows.map(({ sources = ["*"], destinations = ["*"] }) => `${sources} > ${destinations}`);

test.each([
  [aRule("delay", "svc/db", 5), [[], ["* > 10.244.1.2"], ["* > 10.244.2.2"], []]],
  [
    aRule("partition", "svc/db", 0, { from: "node/n3", oneWay: true }),
    [[], ["10.200.0.13,10.244.3.0/24 > 10.244.1.2"], ["10.200.0.13,10.244.3.0/24 > 10.244.2.2"], []],
  ],
  [
    aRule("drop", "zone/b", 0.5, { from: "deploy/web" }),
    [[], ["10.244.1.3 > 10.200.0.12,10.244.2.0/24"], [], ["10.244.3.3 > 10.200.0.12,10.244.2.0/24"]],
  ],
  [
    aRule("delay", "zone/a", 5, { from: "node/n2" }),
    [["10.200.0.12,10.244.2.0/24 > 10.200.0.11,10.244.1.0/24"], [], [], []],
  ],
  [aRule("delay", "dns", 5, { from: "deploy/web" }), [["10.96.0.10 > 10.244.1.3,10.244.3.3"], [], [], []]],
  [aRule("kill", "dns"), [["* > 10.96.0.10"], [], [], []]],
  [aRule("partition", "svc/db", 0, { from: "deploy/none" }), [[], [], [], []]],
])("%j is applied in one place for each packet", (rule, wanted) => {
  expect([0, 1, 2, 3].map((index) => ends(at(index, [rule])))).toEqual(wanted);
});

test("each throttled pod has a queue for each direction, and two zones share one", () => {
  const addresses = (flows) => flows.flatMap(rateQueuesOf).map(({ address }) => address);
  expect(addresses(at(1, [aRule("throttle", "svc/db", 1e6)]))).toEqual(["10.244.1.2", "10.244.1.2"]);
  expect(addresses(at(0, [aRule("throttle", "zone/a", 1e6, { from: "zone/b" })]))).toEqual([
    undefined,
    undefined,
  ]);
});

/** The delay that a packet gets by taking the steps of each flow that it matches, as the kernel does. */
function delayBySteps(flows, source, destination) {
  const holds = (ranges, ip) => ranges?.some((range) => rangeHolds(range, ip)) ?? true;
  const keyOf = (delay) => delay && keyOfDelay(delay);
  let delay;
  for (const [flow, steps] of delayStepsOf(flows)) {
    if (holds(flow.sources, source) && holds(flow.destinations, destination))
      delay = steps.find(({ before }) => keyOf(before) === keyOf(delay)).after;
  }
  return delay?.delayMs ?? 0;
}

test("the latency between zones is half in each direction, a later entry wins, and a fault adds to it", () => {
  const latency = [
    { roundTripMs: 2 },
    { between: ["c", "a"], roundTripMs: 30 },
    { between: ["b", "c"], roundTripMs: 0 },
  ];
  const flows = at(0, [aRule("delay", "zone/a", 100, { from: "zone/b" })], latency);
  const matrix = [1, 2, 3].map((from) =>
    [1, 2, 3].map((to) => delayBySteps(flows, `10.244.${from}.9`, `10.244.${to}.9`)),
  );
  expect(matrix).toEqual([
    [0, 1, 15],
    [101, 0, 0],
    [15, 0, 0],
  ]);
});

test.each([1, 2, 3, 4, 5])(
  "under random delays every packet waits for the sum of those that match it (seed %i)",
  (seed) => {
    const random = seededRandom(seed);
    const ips = ["10.244.1.2", "10.244.1.3", "10.244.1.9", "10.244.2.2", "10.244.2.9", "10.200.0.4"];
    const choices = [
      [undefined, ips],
      [["10.244.1.0/24"], ips.slice(0, 3)],
      [
        ["10.244.1.2", "10.244.2.2"],
        [ips[0], ips[3]],
      ],
      [["10.244.1.3"], [ips[1]]],
      [["10.244.2.0/24"], ips.slice(3, 5)],
    ];
    const pick = () => choices[Math.floor(random.fraction() * choices.length)];
    const faults = Array.from({ length: 8 }, () => ({
      from: pick(),
      to: pick(),
      delayMs: Math.ceil(4 * random.fraction()),
    }));
    const flows = faults.map(({ from, to, delayMs }) => ({
      sources: from[0],
      destinations: to[0],
      action: { type: "delay", delayMs, jitterMs: 0 },
    }));
    for (const source of ips) {
      for (const destination of ips) {
        const matching = faults.filter(
          ({ from, to }) => from[1].includes(source) && to[1].includes(destination),
        );
        expect(delayBySteps(flows, source, destination)).toBe(
          matching.reduce((sum, { delayMs }) => sum + delayMs, 0),
        );
      }
    }
  },
);
