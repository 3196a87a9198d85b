// Builds a round's schedule of faults and workload changes from its seed alone.
import {
  acceptsTarget,
  definitionOf,
  FAULT_VERBS,
  isFaultVerb,
  isProcessVerb,
  outageCausedBy,
} from "#faults/verbs";
import { ELECTED } from "#protocol/names/component-names";
import { seededChoices } from "./seeded-choices.ts";
import { NODES, WORKLOADS } from "./workloads.ts";

const REPLICAS = ELECTED.flatMap((group) => [`${group}/leader`, `${group}/leader`, `${group}/2`, group]);
const NODES_AND_ZONES = [...NODES.map((node) => `node/${node}`), "zone/zone-b", "zone/zone-c"];
const AGENTS = NODES.map((node) => `node-agent/${node}`);
const RUNTIMES = NODES.map((node) => `container-runtime/${node}`);
const API_AND_STORE = ["api-server", "etcd-store", "etcd-store"];
const CLIENTS = [...ELECTED, ...AGENTS, "proxy"];

/** A leak shows only in a process that lives long, so a round can be told not to kill these. */
const LONG_LIVED = /^(api-server|etcd-store|nats|proxy|.*\/node-1)$/;

// Nothing works without the API server and the store, so their outages are brief.
const BRIEF = [100, 1200];
const SHORT = [300, 3000];
/** Long enough to outlast a Lease and a node's grace period. */
const LONG = [7000, 11_000];

/** A row is a weight, a verb, its targets, and the range of its duration in milliseconds. */
const WEIGHTED_FAULTS = [
  [6, "kill", API_AND_STORE, BRIEF],
  [4, "pause", API_AND_STORE, BRIEF],
  [1, "pause", API_AND_STORE, [5500, 7000]],
  [5, "kill", [...REPLICAS, ...AGENTS], SHORT],
  [3, "kill", ["nats", "proxy"], SHORT],
  [3, "kill", NODES_AND_ZONES, SHORT],
  [1, "kill", NODES_AND_ZONES, LONG],
  [8, "pause", [...REPLICAS, ...AGENTS, ...RUNTIMES, ...NODES_AND_ZONES, "nats", "nats", "proxy"], SHORT],
  [3, "pause", [...ELECTED.map((group) => `${group}/leader`), ...AGENTS, ...NODES_AND_ZONES], LONG],
  [1, "shutdown", NODES_AND_ZONES, SHORT],
  [5, "partition", NODES_AND_ZONES, SHORT],
  [2, "partition", NODES_AND_ZONES, LONG],
  [7, "delay", [...CLIENTS, "api-server"], SHORT],
  [9, "drop", [...CLIENTS, "nats", "nats", "nats"], [1000, 8000]],
  ...["delay", "reject", "expire"].map((verb) => [1, verb, ["sa/default"], SHORT]),
  [3, "crash", [...API_AND_STORE, ...AGENTS, ...RUNTIMES, "nats", "proxy", "controllers/1", "scheduler/1"]],
  [3, "depose", ["controllers", "controllers", "scheduler", "scheduler", "hpa"]],
];

const PODS = ["svc/web", "svc/web", "deploy/rolling", "deploy/filler", "sts/ordered"];
const PEERS = [undefined, undefined, "deploy/rolling", "zone/zone-b", "node/node-1"];

/** Faults on traffic. A row also has the choices for `--from`. */
const TRAFFIC_FAULTS = [
  [4, "delay", [...PODS, "dns"], [1000, 8000], PEERS],
  [3, "drop", [...PODS, "dns"], SHORT, PEERS],
  [3, "partition", PODS, [1000, 8000], PEERS],
  [3, "throttle", PODS, [1000, 8000], PEERS],
  [1, "kill", ["dns"], SHORT, [undefined]],
  ...["delay", "drop", "partition", "throttle"].map((verb) => [
    1,
    verb,
    ["zone/zone-a", "node/node-3"],
    SHORT,
    ["zone/zone-b"],
  ]),
];

const EVERY_TARGET = [...API_AND_STORE, ...CLIENTS, ...RUNTIMES, ...NODES_AND_ZONES, "nats"];

/** A fault on processes that has no row above is done to every target that it accepts. */
const FAULTS = [
  ...WEIGHTED_FAULTS,
  ...FAULT_VERBS.filter((verb) => isProcessVerb(verb) && !WEIGHTED_FAULTS.some((row) => row[1] === verb)).map(
    (verb) => [4, verb, EVERY_TARGET.filter((target) => acceptsTarget(verb, target)), SHORT],
  ),
];

/** Picks a value for each type of a fault's parameter. */
const AMOUNTS = {
  duration: (choices) => choices.between(50, 1500),
  share: (choices) => choices.between(2, 10) / 10,
  rate: (choices) => choices.between(1, 100) * 100_000,
};

function faultAt(atMs, choices, { spare, traffic }) {
  const rows = [...FAULTS, ...(traffic ? TRAFFIC_FAULTS : [])];
  const [verb, targets, lasts, peers] = choices.weighted(rows.map(([weight, ...fault]) => [weight, fault]));
  const fault = { atMs, verb, target: choices.pick(targets) };
  if (lasts) fault.forMs = choices.between(...lasts);
  if (peers) fault.options = { from: choices.pick(peers) };
  const parameter = isFaultVerb(verb) && definitionOf(verb).parameter;
  if (parameter) fault.amount = AMOUNTS[parameter.type](choices);
  const endsProcess = outageCausedBy(verb)?.endsProcesses || verb === "crash" || verb === "shutdown";
  return spare && endsProcess && LONG_LIVED.test(fault.target)
    ? { forMs: 500, ...fault, verb: "pause" }
    : fault;
}

function changeAt(atMs, choices) {
  const [target, { replicas }] = choices.pick(Object.entries(WORKLOADS));
  const verb = choices.weighted([
    [replicas ? 4 : 0, "scale"],
    [3, "roll"],
    [2, "job"],
    [2, "delete-pod"],
    [1, "replace"],
  ]);
  if (verb === "job") return { atMs, verb, target: "job", amount: choices.between(1, 3) };
  return {
    atMs,
    verb,
    target,
    amount: verb === "scale" ? choices.between(...replicas) : choices.between(1, 999),
  };
}

/** Builds the schedule. Faults come 0.8 s apart on average, and overlap. Workloads change every four seconds or so. */
export function scheduleOf({ seed, faults: count, spare = false, traffic = true }) {
  const choices = seededChoices(seed);
  const faults = [];
  const changes = [];
  let endMs = 0;
  while (faults.length < count) {
    endMs += choices.between(100, 1500);
    faults.push(faultAt(endMs, choices, { spare, traffic }));
  }
  for (let atMs = 0; atMs < endMs; atMs += choices.between(500, 7500)) changes.push(changeAt(atMs, choices));
  return { faults, changes, endMs };
}

export const linesOf = ({ faults, changes }) =>
  [...faults, ...changes]
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ atMs, verb, target, amount, options, forMs }) =>
      [
        `${(atMs / 1000).toFixed(3).padStart(8)} s `,
        verb,
        target,
        amount,
        options?.from && `from ${options.from}`,
        forMs && `for ${forMs} ms`,
      ]
        .filter((part) => part !== undefined)
        .join(" "),
    );
