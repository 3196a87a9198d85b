import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf, UserError } from "#base/errors";
import { POD_STATES, RECORD_FORMAT, type RunRecord } from "#record/record";
import { decodeText } from "#input/text-file";
import { validate } from "#input/validate";

export const RECORD_FILE = "run.json";
const MAX_BYTES = 500 * 2 ** 20;

const [text, number] = [z.string(), z.number()];
const [maybeText, maybeNumber] = [text.optional(), number.optional()];
const time = number.min(0, "is not a time").max(8e15, "is not a time");
const window = { fromMs: time, toMs: time };
const listOf = <S extends z.ZodRawShape>(shape: S): z.ZodArray<z.ZodObject<S>> => z.array(z.object(shape));
const counts = z.record(text, number);
const amounts = z.object({ cpuMillis: maybeNumber, memoryBytes: maybeNumber });
const variables = z.record(text, z.union([text, number, z.boolean()]));
const outcome = z.enum(["pass", "fail", "inconclusive"]);
const metricValue = z.object({ averageUtilization: maybeNumber, averageValue: maybeText, value: maybeText });
const metric = z.object({ metric: text, target: metricValue.extend({ type: text }) });

const pods = listOf({
  uid: text,
  id: text,
  name: text,
  workload: maybeText,
  revision: maybeText,
  node: maybeText,
  services: z.array(text).optional(),
  mentions: z.array(text).optional(),
  states: listOf({
    atMs: time,
    reason: maybeText,
    state: z.enum(POD_STATES),
  }),
  containers: listOf({
    name: text,
    image: text,
    requests: amounts,
    limits: amounts,
    startAllowanceMs: number,
    runsOnce: z.boolean().optional(),
    program: z.enum(["own", "built-in", "stand-in", "hollow"]).optional(),
    profile: z.record(text, text).optional(),
    usage: listOf({
      atMs: time,
      overMs: number.min(0),
      cpuMillis: number,
      throttledShare: number,
      starvedMillis: number,
      memoryBytes: number,
    }),
    restartsAtMs: z.array(time),
    exits: listOf({ atMs: time, reason: text, exitCode: number }),
  }),
});

const loads = listOf({
  name: text,
  target: text,
  service: maybeText,
  timeoutMs: maybeNumber,
  responsesByStatus: counts.optional(),
  fromMs: time,
  toMs: time.optional(),
  changes: listOf(window),
  seconds: listOf({
    atMs: time,
    sent: number,
    failed: number,
    late: number,
    latencyBuckets: counts,
    failures: listOf({ cause: text, pod: text, count: number, firstAtMs: time }),
  }),
  pods: listOf({
    pod: text,
    requests: number,
    failed: number,
    failuresByCause: counts,
    latencyMs: z.object({ p50: number, p99: number, max: number }),
  }),
});

const proposal = metric.extend({
  usage: metricValue,
  ratio: number,
  adjustedRatio: maybeNumber,
  times: maybeNumber,
  replicas: number,
  pods: z.object({ counted: number, unready: number, missing: number, ignored: number }).optional(),
  heldBy: z.enum(["tolerance", "pods set aside"]).optional(),
});

const decisions = listOf({
  atMs: time,
  namespace: text,
  name: text,
  limitedBy: maybeText,
  error: maybeText,
  current: maybeNumber,
  proposed: maybeNumber,
  stabilized: maybeNumber,
  desired: maybeNumber,
  metrics: z.array(z.union([proposal, metric.extend({ error: text })])).optional(),
});

const logs = listOf({ atMs: time, pod: text, container: text, exitCode: maybeNumber, lines: z.array(text) });

const advice = listOf({
  of: text,
  because: text,
  evidence: z.array(text).optional(),
  setting: maybeText,
  change: text,
  patches: listOf({
    apiVersion: text,
    kind: text,
    namespace: maybeText,
    name: text,
    patch: z.looseObject({}),
  }).optional(),
});

const RECORD: z.ZodType<RunRecord> = z.object({
  format: z.literal(RECORD_FORMAT),
  name: text,
  about: maybeText,
  file: maybeText,
  ...window,
  variables,
  matrix: variables,
  withoutFix: z.boolean().optional(),
  isolation: text,
  doubts: z.array(text),
  warnings: z.array(text),
  verdict: z.enum([...outcome.options, "error"]),
  error: maybeText,
  checks: listOf({
    ...window,
    phase: maybeText,
    expected: text,
    observed: text,
    outcome,
    doubt: maybeText,
    source: maybeText,
    logs: logs.optional(),
    advice: advice.optional(),
  }),
  timeline: z.object({
    pods,
    loads,
    decisions,
    host: listOf({ ...window, delayMs: number, stallMs: number }).default([]),
    logs: logs.default([]),
    routingDelayMs: maybeNumber,
    steps: listOf({
      atMs: time,
      toMs: time.optional(),
      type: text,
      text,
      injected: z.object({ fault: text, pods: z.array(text), container: maybeText }).optional(),
    }),
    phases: listOf({ atMs: time, name: text }),
    faults: listOf({ atMs: time, verb: text, target: text, components: z.array(text) }),
    speeds: listOf({ atMs: time, speed: number.positive() }),
    workloads: listOf({
      id: text,
      desired: listOf({ atMs: time, replicas: number }),
      autoscaled: z.boolean().optional(),
    }),
    nodes: listOf({
      name: text,
      zone: maybeText,
      hollow: z.boolean().optional(),
      states: listOf({ atMs: time, state: z.enum(["ready", "not-ready", "gone"]) }),
    }),
    events: listOf({ atMs: time, about: text, type: text, reason: text, message: text, count: number }),
  }),
});

export function parseRecord(bytes: Uint8Array, file: string): RunRecord {
  let value: unknown;
  try {
    value = JSON.parse(decodeText(bytes));
  } catch (error) {
    throw new UserError(`${file} is damaged, or is not a ${RECORD_FILE}: ${messageOf(error)}`);
  }
  const format = z.object({ format: number }).safeParse(value).data?.format;
  if (format === undefined)
    throw new UserError(`${file} is not the ${RECORD_FILE} of a drill: it has no format number`);
  if (format > RECORD_FORMAT) {
    throw new UserError(
      `${file} has format ${format}, and this kubedrill reads only ${RECORD_FORMAT}: upgrade it`,
    );
  }
  return validate(RECORD, { value, locate: () => `${file} is damaged` });
}

/** From a run's folder, or from the file itself. */
export function readRecord(path: string): RunRecord {
  if (!existsSync(path)) throw new UserError(`there is no file or folder ${path}`);
  const file = statSync(path).isDirectory() ? join(path, RECORD_FILE) : path;
  if (!existsSync(file)) throw new UserError(`${path} holds no ${RECORD_FILE}: name the folder of one run`);
  const stats = statSync(file);
  if (!stats.isFile()) throw new UserError(`${file} is not a plain file`);
  if (stats.size > MAX_BYTES) throw new UserError(`${file} is over ${MAX_BYTES / 2 ** 20} MiB`);
  return parseRecord(readFileSync(file), file);
}
