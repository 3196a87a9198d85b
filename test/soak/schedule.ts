// What a round does and when, from its seed alone.
import { dice } from "./dice.ts";
import { NODES, WORKLOADS } from "./workloads.ts";

const ELECTED = ["controllers", "scheduler", "hpa"];
const REPLICAS = ELECTED.flatMap((group) => [`${group}/leader`, `${group}/leader`, `${group}/2`, group]);
const MACHINES = [...NODES.map((node) => `node/${node}`), "zone/zone-b", "zone/zone-c"];
const AGENTS = NODES.map((node) => `node-agent/${node}`);
const RUNTIMES = NODES.map((node) => `container-runtime/${node}`);
const CORE = ["api-server", "etcd-store", "etcd-store"];
const CLIENTS = [...ELECTED, ...AGENTS, "proxy"];

/** A leak shows only in a process that lives long, so a round can be told to let these live. */
const VETERANS = /^(api-server|etcd-store|nats|proxy|.*\/node-1)$/;

// Nothing works without the core, so its outages are short. LONG outlasts a lease and a node's grace.
const [BRIEF, SHORT, LONG] = [
  [100, 1200],
  [300, 3000],
  [7000, 11_000],
];

/** Weight, verb, targets, and the range of its duration in milliseconds. */
const FAULTS = [
  [6, "kill", CORE, BRIEF],
  [4, "pause", CORE, BRIEF],
  [1, "pause", CORE, [5500, 7000]],
  [5, "kill", [...REPLICAS, ...AGENTS], SHORT],
  [3, "kill", ["nats", "proxy"], SHORT],
  [3, "kill", MACHINES, SHORT],
  [1, "kill", MACHINES, LONG],
  [8, "pause", [...REPLICAS, ...AGENTS, ...RUNTIMES, ...MACHINES, "nats", "nats", "proxy"], SHORT],
  [3, "pause", [...ELECTED.map((group) => `${group}/leader`), ...AGENTS, ...MACHINES], LONG],
  [5, "partition", MACHINES, SHORT],
  [2, "partition", MACHINES, LONG],
  [7, "delay", [...CLIENTS, "api-server"], SHORT],
  [9, "drop", [...CLIENTS, "nats", "nats", "nats"], [1000, 8000]],
  [3, "crash", [...CORE, ...AGENTS, ...RUNTIMES, "nats", "proxy", "controllers/1", "scheduler/1"]],
  [3, "depose", ["controllers", "controllers", "scheduler", "scheduler", "hpa"]],
];

function faultAt(atMs, throws, spare) {
  const [verb, targets, lasts] = throws.weighted(FAULTS.map(([weight, ...fault]) => [weight, fault]));
  const fault = { atMs, verb, target: throws.pick(targets) };
  if (lasts) fault.forMs = throws.between(...lasts);
  if (verb === "delay") fault.amount = throws.between(50, 1500);
  if (verb === "drop") fault.amount = throws.between(2, 10) / 10;
  const lethal = verb === "kill" || verb === "crash";
  return spare && lethal && VETERANS.test(fault.target) ? { forMs: 500, ...fault, verb: "pause" } : fault;
}

function changeAt(atMs, throws) {
  const [target, { replicas }] = throws.pick(Object.entries(WORKLOADS));
  const verb = throws.weighted([
    [replicas ? 4 : 0, "scale"],
    [3, "roll"],
    [2, "job"],
    [2, "delete-pod"],
    [1, "replace"],
  ]);
  if (verb === "job") return { atMs, verb, target: "job", amount: throws.between(1, 3) };
  return {
    atMs,
    verb,
    target,
    amount: verb === "scale" ? throws.between(...replicas) : throws.between(1, 999),
  };
}

/** Faults come 0.8 s apart on average, and overlap. Workloads change every four seconds or so. */
export function scheduleOf({ seed, faults: count, spare = false }) {
  const throws = dice(seed);
  const faults = [];
  const changes = [];
  let endMs = 0;
  while (faults.length < count) faults.push(faultAt((endMs += throws.between(100, 1500)), throws, spare));
  for (let atMs = 0; atMs < endMs; atMs += throws.between(500, 7500)) changes.push(changeAt(atMs, throws));
  return { faults, changes, endMs };
}

export const linesOf = ({ faults, changes }) =>
  [...faults, ...changes]
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ atMs, verb, target, amount, forMs }) =>
      [`${(atMs / 1000).toFixed(3).padStart(8)} s `, verb, target, amount, forMs && `for ${forMs} ms`]
        .filter((part) => part !== undefined)
        .join(" "),
    );
