// What a drill can expect, or wait for.
import { z } from "zod";
import { UserError } from "#base/errors";
import { misspellingOf } from "#input/near-miss";
import { checkAll } from "#input/validate";
import { EVENT_REASONS } from "#kube/event-reasons";
import type { Redactor } from "#report/redaction/redactor";
import { LAST_APPLIED } from "#report/redaction/sensitive-values";
import { parseFieldPath } from "../judge/field-path.ts";
import { POD_STATES } from "../record.ts";
import { checkFieldPath } from "./field-check.ts";
import { POD_OWNER_KINDS, WORKLOAD_KINDS, type Names } from "./names.ts";
import { checkObject } from "./object-check.ts";
import {
  duration,
  number,
  objectName,
  oneOf,
  orJust,
  percentage,
  plainValue,
  text,
  whole,
  type Chosen,
} from "./values.ts";

export interface Bounds {
  readonly atLeast?: number;
  readonly atMost?: number;
  readonly equals?: number;
}

const bounds = (value: z.ZodType<number>): Record<keyof Bounds, z.ZodOptional<z.ZodType<number>>> => ({
  atLeast: value.optional(),
  atMost: value.optional(),
  equals: value.optional(),
});

const count = bounds(whole(0, 1e12));
const ofLoad = { load: text.optional() };
const cause = z.enum(["no-endpoint", "refused", "reset", "timeout", "status", "not-http"]).optional();
/** Left out, it means the drill's only workload. */
const ofWorkload = { of: objectName.optional() };

export const EXPECTATIONS = {
  errorRate: orJust("atMost", z.strictObject({ ...bounds(percentage), ...ofLoad, cause })).describe(
    "The share of requests that failed",
  ),
  failedRequests: orJust("atMost", z.strictObject({ ...count, ...ofLoad, cause })).describe(
    "The requests that failed",
  ),
  latency: orJust(
    "atMost",
    z.strictObject({ ...bounds(duration()), ...ofLoad, percentile: number(1, 100).default(99) }),
  ).describe("A percentile of latency; by default the 99th"),
  restarts: orJust("atMost", z.strictObject({ ...count, of: objectName.optional() })).describe(
    "Restarts of containers",
  ),
  oomKills: orJust("atMost", z.strictObject({ ...count, of: objectName.optional() })).describe("OOM kills"),
  leastAvailable: orJust("atLeast", z.strictObject({ ...count, ...ofWorkload })).describe(
    "The fewest pods that were ready, not terminating, and on a working node",
  ),
  replicas: z.strictObject({ ...count, ...ofWorkload }).describe("The desired replicas, throughout"),
  leastReplicas: z
    .strictObject({ ...count, ...ofWorkload })
    .describe("The lowest number of desired replicas"),
  mostReplicas: z
    .strictObject({ ...count, ...ofWorkload })
    .describe("The highest number of desired replicas"),
  reversals: orJust("atMost", z.strictObject({ ...count, ...ofWorkload })).describe(
    "How often scaling changed direction",
  ),
  timeToRecover: orJust("atMost", z.strictObject({ ...bounds(duration()), ...ofWorkload })).describe(
    "From the first disruption until every desired pod is available and no request fails",
  ),
  events: orJust(
    "reason",
    z.strictObject({
      ...count,
      of: objectName.optional(),
      reason: text.optional(),
      message: text.optional(),
    }),
  ).describe("Events of an object or its pods, by reason and a part of the message; by default at least one"),
  pods: z
    .strictObject({
      ...count,
      of: objectName.optional(),
      state: z.enum(POD_STATES).exclude(["gone"]).optional(),
    })
    .describe("The pods that there are now"),
  nodes: orJust("equals", z.strictObject(count)).describe("The nodes that are Ready now"),
  ready: orJust("of", z.strictObject(ofWorkload)).describe(
    "It is rolled out and available, Ready, or Complete",
  ),
  settled: orJust("of", z.strictObject(ofWorkload)).describe(
    "It is ready, its old pods are gone, and routes have caught up",
  ),
  gone: orJust("of", z.strictObject({ of: objectName })).describe("It does not exist"),
  field: z
    .strictObject({
      of: objectName,
      path: z.string(),
      exists: z.boolean().optional(),
      equals: plainValue.optional(),
      contains: text.optional(),
      atLeast: plainValue.optional(),
      atMost: plainValue.optional(),
      show: z
        .boolean()
        .optional()
        .describe("Whether reports give the wanted and observed values; by default, not a Secret's"),
    })
    .describe("A field of any object, such as status.conditions[type=Available].status"),
};

export type Expectation = Chosen<typeof EXPECTATIONS>;

export const expectation = oneOf("expectation", EXPECTATIONS, {});

interface ExpectationContext {
  readonly names: Names;
  readonly redactor: Redactor;
  /** What the drill has applied and started so far. */
  readonly workloads: ReadonlySet<string>;
  readonly loads: ReadonlySet<string>;
}

function onlyWorkload({ type }: Expectation, { workloads }: ExpectationContext): string {
  const [only, second] = workloads;
  if (only !== undefined && second === undefined) return only;
  throw new UserError(`${type} needs \`of\`, as the drill has ${only ? "several workloads" : "no workload"}`);
}

function checkBounds(type: string, { atLeast, atMost, equals }: Bounds): void {
  if (atLeast === undefined && atMost === undefined && equals === undefined) {
    throw new UserError(`${type} needs atLeast, atMost or equals`);
  }
  if (equals !== undefined && (atLeast ?? atMost) !== undefined)
    throw new UserError("equals goes with no other bound");
  if ((atLeast ?? 0) > (atMost ?? Infinity))
    throw new UserError("atLeast is above atMost, so this could never hold");
}

const NOT_EVENTS = new Map([
  ["OOMKilled", "oomKills"],
  ["CrashLoopBackOff", "the reason BackOff, or restarts"],
  ["ImagePullBackOff", "the reason Failed with that message"],
  ["ErrImagePull", "the reason Failed with that message"],
]);

function checkReason(reason: string): void {
  const instead = NOT_EVENTS.get(reason);
  if (instead)
    throw new UserError(
      `${reason} is a state of a container, and no event has it as its reason; use ${instead}`,
    );
  const meant = misspellingOf(reason, EVENT_REASONS);
  if (meant) throw new UserError(`no event has the reason ${reason}; did you mean ${meant}?`);
}

function checkLoad(type: string, load: string | undefined, { loads }: ExpectationContext): void {
  if (loads.size === 0) throw new UserError(`${type} needs a load step before it`);
  if (load !== undefined && !loads.has(load)) {
    throw new UserError(`no load is named ${load}; there is ${[...loads].join(", ")}`);
  }
}

/** Whether that path of a Secret leads to its values, or to something that holds them. */
function leadsToSecretValues(path: string): boolean {
  const [first, second = "annotations", third = LAST_APPLIED] = parseFieldPath(path);
  if (first === "metadata") return second === "annotations" && third === LAST_APPLIED;
  return first === "data" || first === "stringData";
}

function completeSecretField(
  written: Extract<Expectation, { type: "field" }>,
  { redactor }: ExpectationContext,
): Expectation {
  const { path, equals, contains, show = leadsToSecretValues(path) ? false : undefined } = written;
  const [first, key] = parseFieldPath(path);
  // The value that the Secret should have is as secret as the one that it has.
  if (show === false && typeof key === "string")
    redactor.hideSecret({
      [first === "data" ? "data" : "stringData"]: { [key]: equals ?? contains ?? null },
    });
  return { ...written, show };
}

/** Fills in what was left out, and refuses one that could not be checked. Throws UserError. */
export function completeExpectation(written: Expectation, context: ExpectationContext): Expectation {
  const { names } = context;
  const checkOf = (of?: string, kinds?: readonly string[]): unknown =>
    of === undefined || checkObject(names, of, kinds);
  const checkBounded = (bounded: Bounds, ...others: (() => unknown)[]): void =>
    checkAll(...others, () => checkBounds(written.type, bounded));
  switch (written.type) {
    case "errorRate":
    case "failedRequests":
    case "latency":
      checkBounded(written, () => checkLoad(written.type, written.load, context));
      return written;
    case "restarts":
    case "oomKills":
    case "pods":
      checkBounded(written, () => checkOf(written.of, POD_OWNER_KINDS));
      return written;
    case "events": {
      const { of, reason, message, atLeast, atMost, equals } = written;
      if ((reason ?? message) === undefined) throw new UserError("events needs a reason or a message");
      const bounded = (atLeast ?? atMost ?? equals) === undefined ? { ...written, atLeast: 1 } : written;
      checkBounded(
        bounded,
        () => checkOf(of),
        () => reason === undefined || checkReason(reason),
      );
      return bounded;
    }
    case "nodes":
      checkBounded(written);
      return written;
    case "gone":
      checkOf(written.of);
      return written;
    case "settled":
    case "ready": {
      const { of = onlyWorkload(written, context) } = written;
      checkOf(of, [...POD_OWNER_KINDS, "Node"]);
      return { ...written, of };
    }
    case "field": {
      const { of, path, equals, contains, atLeast, atMost, exists } = written;
      const { resource } = names.resolve(of);
      checkAll(
        () => checkOf(of),
        () => checkFieldPath(path, resource, names.customSchemaOf(resource)),
        () => {
          if ((equals ?? contains ?? atLeast ?? atMost ?? exists) === undefined)
            throw new UserError("field needs equals, contains, atLeast, atMost or exists");
        },
      );
      return resource.kind === "Secret" ? completeSecretField(written, context) : written;
    }
    default: {
      const { of = onlyWorkload(written, context) } = written;
      checkBounded(written, () => checkOf(of, WORKLOAD_KINDS));
      return { ...written, of };
    }
  }
}
