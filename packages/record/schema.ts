// The one declaration of `run.json`. record.ts derives its types from this file without loading it, so only code that
// reads a record pays for zod. Times are Unix milliseconds.
import { z } from "zod";
import type { SpeedHistory } from "#base/time";
import type { Cause, Diagnosis } from "#diagnosis/finding";
import type { DriverDescription } from "#driver/cluster-driver";
import type { RuleRecord } from "#faults/rules";
import { PROTOCOLS } from "#load/protocols";
import type { MixedRequestResult, PodResult, SecondResult } from "#load/results";
import type { ProgramKind } from "#protocol/messages/container-reading";
import type { DecisionRecord } from "#protocol/messages/hpa-decisions";
import type { ProfileText } from "#protocol/settings/stand-in-profile";
import { deschedulerPass } from "./descheduler-passes.ts";
import { POD_STATES, RECORD_FORMAT } from "./format.ts";

const text = z.string();
const texts = z.array(text).readonly();
const number = z.number();
const counts = z.record(text, number).readonly();
const time = number.min(0, "is not a time").max(8e15, "is not a time");

/** An object that does not change once it is in the record. */
const fixed = <S extends z.ZodRawShape>(shape: S): z.ZodReadonly<z.ZodObject<S>> =>
  z.object(shape).readonly();

// A record also holds values whose types other packages own. The compiler checks each schema against its type.

const programKind: z.ZodType<ProgramKind> = z.enum(["own", "built-in", "stand-in", "hollow"]);
const profile: z.ZodType<ProfileText> = z.record(text, text);
const speedHistory: z.ZodType<SpeedHistory> = z.array(z.object({ atMs: time, speed: number.positive() }));

const secondResult: z.ZodType<SecondResult> = z.object({
  atMs: time,
  spanMs: number.positive().optional(),
  sent: number,
  failed: number,
  late: number,
  veryLate: number.optional(),
  latencyBuckets: counts,
  failedLatencyBuckets: counts.optional(),
  failures: z.array(
    z.object({ cause: text, pod: text, count: number, firstAtMs: time, lastAtMs: time.optional() }),
  ),
});

const subtotals = {
  requests: number,
  failed: number,
  failuresByCause: counts,
  latencyMs: z.object({ p50: number, p99: number, max: number }),
};

const podResult: z.ZodType<PodResult> = z.object({ pod: text, ...subtotals });
const mixedRequestResult: z.ZodType<MixedRequestResult> = z.object({
  name: text,
  ...subtotals,
  responsesByStatus: counts,
});

const metricValue = z.object({
  averageUtilization: number.optional(),
  averageValue: text.optional(),
  value: text.optional(),
});
const metric = z.object({ metric: text, target: metricValue.extend({ type: text }) });
const proposal = metric.extend({
  usage: metricValue,
  ratio: number,
  adjustedRatio: number.optional(),
  times: number.optional(),
  replicas: number,
  pods: z.object({ counted: number, unready: number, missing: number, ignored: number }).optional(),
  heldBy: z.enum(["tolerance", "pods set aside"]).optional(),
  tolerance: z.object({ down: number, up: number }).optional(),
});

const triggerReading = z.object({
  trigger: text,
  metricName: text,
  target: number,
  activation: number,
  isActive: z.boolean(),
  value: number.optional(),
  givenAs: text.optional(),
  error: text.optional(),
  needsValueAs: text.optional(),
  fallbackReplicas: number.optional(),
});

const hpaDecision: z.ZodType<DecisionRecord> = z.object({
  poll: z.object({ reason: text, readings: z.array(triggerReading) }).optional(),
  atMs: time,
  namespace: text,
  name: text,
  limitedBy: text.optional(),
  error: text.optional(),
  current: number.optional(),
  proposed: number.optional(),
  stabilized: number.optional(),
  stabilizedBy: z.object({ windowSeconds: number, replicas: number, ageSeconds: number }).optional(),
  desired: number.optional(),
  metrics: z.array(z.union([proposal, metric.extend({ error: text })])).optional(),
});

const diagnosis: z.ZodType<Diagnosis> = z.object({
  subject: text,
  namespace: text.optional(),
  state: z.enum(["fine", "waiting", "stuck", "unknown"]),
  standing: text,
  findings: z.array(
    z.object({
      // A later release may know more causes.
      cause: z.custom<Cause>((value) => typeof value === "string"),
      severity: z.enum(["stuck", "waiting", "warning"]),
      path: texts,
      alike: texts.optional(),
      summary: text,
      evidence: texts,
      changes: texts,
    }),
  ),
});

const windowShape = { fromMs: time, toMs: time };

export const window = fixed(windowShape);

export const variables = z.record(text, z.union([text, number, z.boolean()])).readonly();

export const cpuAndMemory = fixed({ cpuMillis: number.optional(), memoryBytes: number.optional() });

export const usageSample = fixed({
  atMs: time,
  /** The length of the period that ends at `atMs`. */
  overMs: number.min(0),
  cpuMillis: number,
  /** The share of CPU periods in which the container was throttled by its limit. */
  throttledShare: number,
  /** The CPU that the container was entitled to, and that a busy host did not give it. */
  starvedMillis: number,
  memoryBytes: number,
  /** The most that was used within the period. A simulated run has these, as its periods can be long. */
  peakCpuMillis: number.optional(),
  peakMemoryBytes: number.optional(),
});

export const container = z.object({
  name: text,
  image: text,
  requests: cpuAndMemory,
  limits: cpuAndMemory,
  /** The time that the container's probes give it to start. */
  startAllowanceMs: number,
  /** Set for a container that is meant to exit: an init container, or one whose pod's restartPolicy is not Always. */
  runsOnce: z.boolean().optional(),
  /** Unknown for a container that exited before it was first read, unless it was the stand-in. */
  program: programKind.optional(),
  /** Set if the program was a real image. */
  digest: text.optional(),
  profile: profile.optional(),
  usage: z.array(usageSample),
  restartsAtMs: z.array(time),
  exits: z.array(fixed({ atMs: time, reason: text, exitCode: number })),
});

export const podState = z.enum(POD_STATES);

export const pod = z.object({
  uid: text,
  /** An object's id is `namespace/kind/name` or `kind/name`, with the kind in lower case. */
  id: text,
  name: text,
  /** The id of the Deployment, StatefulSet or other controller that owns the pod. */
  workload: text.optional(),
  revision: text.optional(),
  node: text.optional(),
  /** The ids of the Services that select the pod. */
  services: texts.optional(),
  /** The ids of the Services that the pod's environment or arguments name as a host. */
  mentions: texts.optional(),
  states: z.array(fixed({ atMs: time, reason: text.optional(), state: podState })),
  /** The whole pod's requests, as the scheduler counts them, with an entry for each resize. */
  requests: z.array(fixed({ atMs: time, cpuMillis: number, memoryBytes: number })).optional(),
  /** The totals of its containers' usage in cluster time, with an entry for each phase. */
  used: z.array(z.object({ ...windowShape, coreSeconds: number, byteSeconds: number })).optional(),
  containers: z.array(container),
});

export const workload = z.object({
  id: text,
  desired: z.array(fixed({ atMs: time, replicas: number })),
  /** Whether an HPA has had the workload as its target. */
  autoscaled: z.boolean().optional(),
});

export const node = fixed({
  name: text,
  zone: text.optional(),
  pool: text.optional(),
  hollow: z.boolean().optional(),
  states: z.array(fixed({ atMs: time, state: z.enum(["ready", "not-ready", "gone"]) })),
});

/** The requests of a load in one minute of cluster time and one phase. A fast-forward makes them estimates. */
export const sloTally = z.object({
  atMs: time,
  /** The number of the minute, from 0 at the run's first step. */
  minute: number,
  sent: number,
  bad: number,
  /** The variance of `bad`, where it is an estimate. */
  variance: number.optional(),
});

export const load = z.object({
  name: text,
  /** The target as the drill wrote it, without its query string. */
  target: text,
  /** The id of the target's Service. */
  service: text.optional(),
  /** For load through an Ingress or a Gateway, that Service's port, and the path without its query string. */
  entry: z.object({ port: number, path: text }).optional(),
  /** Set if the Ingress's or the route's rule is a redirect, and the load did not ask for certain statuses. */
  isRedirected: z.boolean().optional(),
  /** That rule's annotations or fields that bear on requests, and had no effect. */
  ignored: texts.optional(),
  timeoutMs: number.optional(),
  /** Absent in the records of releases that had only `http`. */
  protocol: z.enum(PROTOCOLS).optional(),
  responsesByStatus: counts.optional(),
  /** What the first failure of a cause said. */
  detailByCause: z.record(text, text).readonly().optional(),
  /** The totals of each request of a mix. */
  requests: z.array(mixedRequestResult).readonly().optional(),
  fromMs: time,
  toMs: time.optional(),
  /** The windows in which the rate was changing. */
  changes: z.array(window).readonly(),
  seconds: z.array(secondResult),
  slo: fixed({ latencyMs: number.optional(), target: number }).optional(),
  tallies: z.array(sloTally).optional(),
  pods: z.array(podResult).readonly(),
});

export const queue = z.object({
  name: text,
  /** An entry for each change, about a second apart. Its ages are cluster time. See `QueueState`. */
  samples: z.array(
    fixed({
      atMs: time,
      waiting: number,
      inProgress: number,
      oldestMs: number,
      peakWaiting: number,
      peakOldestMs: number,
      added: number,
      finished: number,
      interrupted: number,
      isFed: z.boolean(),
    }),
  ),
  /** The ids of the workloads whose pods took from it, apart from Jobs. */
  workloads: z.array(text),
  /** The number of containers that have been its workers. */
  workerCount: number,
  interruptions: z.array(fixed({ atMs: time, podUid: text, container: text, count: number })),
});

export const event = fixed({
  atMs: time,
  /** The id of the event's involvedObject. */
  about: text,
  type: text,
  reason: text,
  message: text,
  /** The number of occurrences since the last entry for the same event. */
  count: number,
});

export const fault = fixed({
  atMs: time,
  verb: text,
  target: text,
  components: texts,
  /** Set only for a rule: the words after its target. */
  detail: text.optional(),
});

export const rule: z.ZodType<RuleRecord> = z.object({
  id: number,
  // A later release may know more enforcers and options.
  enforcer: z.custom<RuleRecord["enforcer"]>((value) => typeof value === "string"),
  verb: text,
  target: text,
  amount: number,
  options: z.looseObject({ from: text.optional() }),
  fromMs: time,
  toMs: time.optional(),
  pods: texts.optional(),
  hits: z.array(z.object({ peer: text, target: text.optional(), count: number })),
});

export const step = z.object({
  atMs: time,
  toMs: time.optional(),
  type: text,
  text,
  /** For an `inject` step: the fault, the names of the pods that got it, and the container if only one did. */
  injected: fixed({ fault: text, pods: texts, container: text.optional() }).optional(),
});

export const hostSample = fixed({
  ...windowShape,
  /** An upper bound on how much later the components' work ended than it would have with a CPU free. */
  delayMs: number,
  /** The part of that delay in which nothing ran at all. */
  stallMs: number,
  /** The same bound for the processes that send and carry requests. If it is absent, `delayMs` stands for it. */
  requestDelayMs: number.optional(),
  /** What a process that always wanted a CPU would have lost, by the host's idle time. `delayMs` stands for it too. */
  contentionMs: number.optional(),
});

export const containerLog = fixed({
  atMs: time,
  /** The pod's id. */
  pod: text,
  container: text,
  /** Absent if the container was still running. */
  exitCode: number.optional(),
  lines: texts,
});

export const timeline = z.object({
  pods: z.array(pod),
  loads: z.array(load),
  /** Absent if the run had none. */
  queues: z.array(queue).optional(),
  decisions: z.array(hpaDecision),
  /** Absent if the cluster had no descheduler. A pass that only repeats the one before is left out. */
  deschedulerPasses: z.array(deschedulerPass).optional(),
  // The first release wrote neither `host` nor `logs`.
  host: z.array(hostSample).default([]),
  logs: z.array(containerLog).default([]),
  /** Set if the pods were models, and no program ran. */
  modelled: z.boolean().optional(),
  routingDelayMs: number.optional(),
  /** The cluster file's prices. */
  prices: fixed({
    currency: text,
    coreHour: number.optional(),
    gibHour: number.optional(),
    nodeHour: number.optional(),
    pools: z.array(fixed({ pool: text, nodeHour: number })),
  }).optional(),
  /** Set for an external cluster: the time that its nodes get to place a pod, fetch its images and attach its volumes. */
  podStartMs: number.optional(),
  /** Set once a load has gone through the built-in Ingress controller: its endpoint delay. */
  ingressDelayMs: number.optional(),
  /** Set if the cluster had no kernel rules. It lists the ids of the Services whose routing fields were ignored. */
  proxiedServices: z.object({ withTrafficPolicy: z.array(text) }).optional(),
  /** Absent if the run had none. */
  networkPolicies: z.array(z.object({ id: text, fromMs: time, toMs: time.optional() })).optional(),
  steps: z.array(step),
  phases: z.array(fixed({ atMs: time, name: text })),
  faults: z.array(fault).readonly(),
  /** The faults that were rules, with what each struck. Earlier releases had none. */
  rules: z.array(rule).readonly().default([]),
  /** A speed above 1 is a fast-forward. */
  speeds: speedHistory,
  workloads: z.array(workload),
  nodes: z.array(node),
  events: z.array(event),
});

const patchBody: z.ZodType<object> = z.looseObject({});

export const patch = fixed({
  apiVersion: text,
  kind: text,
  namespace: text.optional(),
  name: text,
  patch: patchBody,
});

export const advice = fixed({
  /** The object to change, as a step names it. */
  of: text,
  /** The cause, in words that are the same for every object that shares it. */
  because: text,
  evidence: texts.optional(),
  /** The field to change, where one can be named. */
  setting: text.optional(),
  change: text,
  /** The change as data, where kubedrill can tell the values. */
  patches: z.array(patch).readonly().optional(),
});

export const outcome = z.enum(["pass", "fail", "inconclusive"]);

export const check = fixed({
  ...windowShape,
  phase: text.optional(),
  /** The expectation in words, such as `error rate at most 0.1%`. */
  expected: text,
  observed: text,
  outcome,
  /** The reason why the check is inconclusive. */
  doubt: text.optional(),
  /** The expectation's place in the drill, as `file:line`. */
  source: text.optional(),
  /** For a wait that timed out, the diagnosis of its object. A damaged one is dropped, as no verdict rests on it. */
  diagnosis: diagnosis.optional().catch(undefined).optional(),
  /** The logs of the containers that made the check fail. */
  logs: z.array(containerLog).readonly().optional(),
  advice: z.array(advice).readonly().optional(),
  /** For a check of a command, the start and the end of what it wrote. */
  output: fixed({ lines: texts }).optional(),
});

const driver: z.ZodType<DriverDescription> = z.object({
  name: text,
  seed: number.optional(),
  detail: text.optional(),
});

export const runRecord = fixed({
  format: z.literal(RECORD_FORMAT),
  name: text,
  about: text.optional(),
  file: text.optional(),
  ...windowShape,
  /** A variable that may not be shown has the value `[hidden]`. */
  variables,
  /** The variables that the drill's matrix set. */
  matrix: variables,
  /** Set if the steps marked as the fix were left out. */
  withoutFix: z.boolean().optional(),
  /** Set if the drill had prices, an SLO or an expectation on cost. */
  asksForCost: z.boolean().optional(),
  isolation: text,
  /** Absent for a run on a live cluster. */
  driver: driver.optional(),
  /** The reasons why the whole run proves nothing, such as a component that crashed. */
  doubts: texts,
  /** The API server's warnings about the manifests, image rules that matched nothing, fields that nodes could not honour, and remarks on rate series. */
  warnings: texts,
  /** `error` means that a step could not be carried out, or that the run was interrupted. */
  verdict: z.enum([...outcome.options, "error"]),
  error: text.optional(),
  checks: z.array(check).readonly(),
  timeline,
});
