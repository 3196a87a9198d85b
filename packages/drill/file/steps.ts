// The schemas of a drill's steps.
import { z } from "zod";
import { SIMULATED_LIMITS } from "#driver/limits";
import { INJECTION_TYPES } from "#faults/injections";
import {
  duration,
  number,
  objectName,
  oneOf,
  orJust,
  percentage,
  text,
  whole,
  type Chosen,
} from "#input/drill-values";
import { EXPECTATIONS } from "#judge/expectations";
import { MAX_TIMEOUT_SECONDS } from "#load/limits";
import { rangeQuery } from "#load/rate-series/range-query";
import { SHAPES } from "#load/shape";
import { TRAFFIC_KEYS } from "#load/traffic-schema";
import { MAX_NODES } from "#protocol/names/network";
import { MAX_SPEED } from "#protocol/settings/cluster-config";
import { chartSource, kustomizationSource } from "../manifests/sources.ts";
import { COMMAND_STEPS } from "./command-steps.ts";
import { expectation } from "./expectations.ts";
import { FAULT_STEPS, target, targetOnly } from "./fault-steps.ts";
import { queueStep } from "./queue-step.ts";

/** The longest that one run may last on any driver. */
export const MAX_RUN_MS = SIMULATED_LIMITS.maxRunMs;
export const DEFAULT_FAST_SPEED = 30;

const realTime = duration(MAX_RUN_MS, 1);
const rate = number(0, SIMULATED_LIMITS.maxRatePerSecond);
const speed = number(2, MAX_SPEED).default(DEFAULT_FAST_SPEED);
const onObject = orJust("target", z.strictObject({ target: objectName }));
const words = text.transform((value) => ({ text: value }));

const source = z.union(
  [z.string(), chartSource, kustomizationSource, z.looseObject({})],
  "must be a file, a folder or an object",
);
export const manifestSources = z.union(
  [z.array(source), source],
  "must be a file, a folder, an object or a list of them",
);

const load = z.strictObject({
  target: z.string().describe("KIND/NAME[:PORT][/PATH], where KIND is svc, ingress, gateway or httproute"),
  name: text.optional(),
  namespace: z.string().optional(),
  background: z.boolean().optional(),
  rate: rate.optional(),
  duration: realTime.optional(),
  series: z.union([z.string(), rangeQuery], "must be a CSV file, or a query to Prometheus").optional(),
  scale: number(1e-6, 1e6).optional().describe("Multiplies every rate"),
  shape: z.enum(SHAPES).optional(),
  peak: rate.optional(),
  steps: whole(2, 1000).optional(),
  at: duration(MAX_RUN_MS).optional(),
  hold: realTime.optional(),
  period: realTime.optional(),
  ...TRAFFIC_KEYS,
  timeout: duration(MAX_TIMEOUT_SECONDS * 1000, 1).optional(),
  slo: z
    .strictObject({ latency: duration(MAX_TIMEOUT_SECONDS * 1000, 1).optional(), target: percentage })
    .transform(({ latency, target }) => ({ latencyMs: latency, target }))
    .optional()
    .describe("A request is good if it succeeds within `latency`, and `target` of them must be"),
  show: z.boolean().optional().describe("Its query string, headers and body are fit to show in reports"),
});

const waitForCondition = oneOf("wait", EXPECTATIONS, {
  timeout: duration(MAX_RUN_MS).optional(),
  fastForward: z.boolean().optional(),
  speed: number(2, MAX_SPEED).optional().describe("Implies fastForward"),
});

export const STEPS = {
  say: words.describe("Prints a line of narration"),
  phase: words.describe("Begins a named stretch, which the expect steps in it judge"),
  apply: manifestSources.transform(() => ({})).describe("Applies manifests, server-side"),
  patch: z
    .strictObject({ target: objectName, with: z.union([z.looseObject({}), z.array(z.unknown())]) })
    .describe("A mapping is a strategic merge patch, and a list a JSON patch"),
  scale: z.strictObject({ target: objectName, replicas: whole(0, 1e6) }).describe("Sets the replicas"),
  restart: onObject.describe("Rolls a workload's pods, as kubectl rollout restart does"),
  undo: onObject.describe("Returns a Deployment to its previous revision"),
  delete: orJust("target", z.strictObject({ target: objectName, pods: whole(1, 1e6).optional() })).describe(
    "Deletes an object, or so many of a workload's pods",
  ),
  cordon: targetOnly.describe("Keeps new pods off a node"),
  uncordon: targetOnly.describe("Lets pods on to a node again"),
  drain: orJust(
    "target",
    z.strictObject({
      target,
      timeout: realTime.default(120_000),
      outcome: z.enum(["drained", "blocked"]).default("drained"),
    }),
  ).describe("Cordons a node and evicts its pods within their budgets"),
  addNode: orJust(
    "count",
    z.strictObject({
      count: whole(1, MAX_NODES).default(1),
      name: z.string().optional(),
      zone: z.string().optional(),
      pool: z.string().optional(),
    }),
  ).describe("Starts nodes, and waits until they take pods"),
  load: load.describe(
    "Sends requests to a Service. With no duration it runs in the background until stopped",
  ),
  stopLoad: words.describe("Ends the background load of that name, or all"),
  queue: queueStep.describe(
    "Adds items to a queue that triggers read and stand-ins drain, at once or at a rate",
  ),
  ...COMMAND_STEPS,
  ...FAULT_STEPS,
  inject: z
    .strictObject({
      target: objectName,
      fault: z.enum(INJECTION_TYPES),
      amount: text.optional(),
      container: z.string().optional(),
      count: whole(1, 1e6).optional(),
    })
    .describe("Makes running containers misbehave"),
  metric: z
    .strictObject({ name: z.string(), value: text, labels: z.record(z.string(), text).default({}) })
    .describe("Sets an external metric"),
  wait: z
    .union([waitForCondition.transform((until) => ({ until })), realTime.transform((forMs) => ({ forMs }))])
    .describe("Waits for a duration, or until an expectation holds"),
  fastForward: orJust("by", z.strictObject({ by: duration(MAX_RUN_MS, 1), speed })).describe(
    "Lets so much cluster time pass quickly",
  ),
  expect: z
    .union([z.array(expectation).min(1, "must list an expectation"), expectation])
    .transform(() => ({}))
    .describe("Judges the phase so far"),
};

export type WrittenStep = Chosen<typeof STEPS>;

const marks = {
  fix: z.boolean().optional().describe("Part of the drill's fix, which `run --without-fix` leaves out"),
  withoutFix: z.boolean().optional().describe("Taken only by `run --without-fix`, in place of the fix"),
};

export const step = oneOf("step", STEPS, marks);

/**
 * The schema of a step without its expectations. Those are checked one by one, so that an error in one hides no other.
 */
export const stepOutline = oneOf(
  "step",
  {
    ...STEPS,
    expect: z
      .unknown()
      .refine((value) => [value].flat(Infinity).length > 0, "must list an expectation")
      .transform(() => ({})),
  },
  marks,
);
