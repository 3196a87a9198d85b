// Every fault that can be done to a node or a component, and every remedy. The commands, the drill schema, the
// typed API, the page, the reports and the soak test all derive from this file: see docs/extending.md.
import { listInWords } from "#base/words";
import type { FaultDefinition, RemedyDefinition } from "./definition.ts";
import { TARGET_KINDS } from "./targets.ts";

const NODES_HELP = "hollow-nodes, node/NAME or zone/NAME";
const CLIENTS_HELP = `node-agent/NAME, controllers, scheduler, hpa (all replicas, or …/leader), proxy, ${NODES_HELP}`;
export const ALL_TARGETS_HELP = `api-server, etcd-store, nats, ${CLIENTS_HELP}`;

/** The targets of a fault on the links between the API server, the bus and their clients. */
const ON_LINKS = {
  targets: ["node", "api-client", "api-server", "bus"],
  wrongTarget: (target: string) => `${target} makes no API calls and reads no feed`,
} as const;

export const FAULTS = {
  kill: {
    targets: TARGET_KINDS,
    remedy: "start",
    outage: { reportedAs: "killed", endsProcesses: true },
    status: "killed",
    command: {
      help: "end a node or a component with SIGKILL; it stays down until `start`",
      example: "node/node-2 --for 2m",
      done: "Killed",
      unchanged: "is already down",
    },
    step: "Ends a node or a component",
  },
  pause: {
    targets: TARGET_KINDS,
    remedy: "resume",
    outage: { reportedAs: "paused" },
    status: "paused",
    command: {
      help: "freeze a node or a component until `resume`",
      example: "controllers/leader --for 30s",
      done: "Paused",
      unchanged: "is already paused or down",
    },
    step: "Freezes a node or a component",
  },
  partition: {
    targets: ["node"],
    wrongTarget: () => "only a node or a zone can be partitioned",
    remedy: "heal",
    outage: { reportedAs: "cut off" },
    status: "partitioned",
    command: {
      help: "cut a node off the network until `heal`; its pods run on",
      targets: NODES_HELP,
      example: "zone/zone-b --for 90s",
      done: "Partitioned",
      unchanged: "is already partitioned or down",
    },
    step: "Cuts off a node or a zone",
  },
  delay: {
    ...ON_LINKS,
    parameter: {
      type: "duration",
      max: 60_000,
      argument: "time",
      help: "added to each call",
      key: "by",
      preposition: "by",
      outOfRange: "a delay must be above 0 and at most 60 s",
    },
    remedy: "heal",
    status: "delay",
    command: {
      help: "slow a component's API calls until `heal`",
      targets: `api-server (for every caller), ${CLIENTS_HELP}`,
      example: "scheduler 500ms --for 1m",
      done: "Delaying the API calls of",
      unchanged: "already has that delay",
    },
    step: "Slows a component's API calls",
  },
  drop: {
    ...ON_LINKS,
    parameter: {
      type: "share",
      max: 1,
      argument: "share",
      help: "such as 30%",
      key: "share",
      outOfRange: "a share must be above 0 and at most 1",
    },
    remedy: "heal",
    status: "drop",
    command: {
      help: "lose a share of the change feed on its way to a component until `heal`",
      targets: `nats (for every reader), ${CLIENTS_HELP}`,
      example: "nats 30%",
      done: "Dropping feed messages for",
      unchanged: "already loses that share",
    },
    step: "Loses a share of the change feed",
  },
} as const satisfies Record<string, FaultDefinition<RemedyVerb>>;

const quoted = (verbs: readonly string[]): string =>
  listInWords(
    verbs.map((verb) => `\`${verb}\``),
    "or",
  );

export const REMEDIES = {
  start: {
    command: {
      help: (faults) => `bring back what ${quoted(faults)} ended`,
      example: "node/node-2",
      done: "Started",
      unchanged: "is already up",
    },
  },
  resume: {
    command: {
      help: (faults) => `wake what ${quoted(faults)} froze`,
      example: "controllers",
      done: "Resumed",
      unchanged: "is not paused",
    },
  },
  heal: {
    command: {
      help: (faults) => {
        const nouns = faults.map((verb) => `a ${verb}`);
        return `end ${listInWords(nouns, "or")}`;
      },
      example: "zone/zone-b",
      done: "Healed",
      unchanged: "has nothing to heal",
    },
  },
} as const satisfies Record<string, RemedyDefinition>;

export type FaultVerb = keyof typeof FAULTS;
export type RemedyVerb = keyof typeof REMEDIES;
