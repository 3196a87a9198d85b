// What a run of a drill leaves behind. `run.json` is a RunRecord; times in it are Unix milliseconds.
import type { ProgramKind } from "#cluster/container-reading";
import type { DecisionRecord } from "#cluster/hpa-decisions";
import type { PodResult, SecondResult } from "#cluster/load-results";
import type { ProfileText } from "#cluster/stand-in-profile";
import type { Diagnosis } from "#diagnosis/finding";
import type { SpeedHistory } from "#kit/time";

export const RECORD_FORMAT = 1;

export type Variables = Readonly<Record<string, string | number | boolean>>;

/** `starting` lasts until it is first ready, and again after each restart. */
export const POD_STATES = [
  "pending",
  "starting",
  "ready",
  "unready",
  "backing-off",
  "terminating",
  "succeeded",
  "failed",
  "gone",
] as const;
export type PodState = (typeof POD_STATES)[number];

/** What a container used over the second before. */
export interface UsageSample {
  readonly atMs: number;
  readonly overMs: number;
  readonly cpuMillis: number;
  /** The share of its CPU periods in which its limit stopped it. */
  readonly throttledShare: number;
  /** CPU that it was due and the host did not give. */
  readonly starvedMillis: number;
  readonly memoryBytes: number;
}

export interface Amounts {
  readonly cpuMillis?: number;
  readonly memoryBytes?: number;
}

export interface ContainerLane {
  readonly name: string;
  readonly image: string;
  /** Unknown for one that ended before it was seen, unless it was the stand-in. */
  program?: ProgramKind;
  profile?: ProfileText;
  requests: Amounts;
  limits: Amounts;
  /** How long its probes give it to start. */
  readonly startAllowanceMs: number;
  readonly usage: UsageSample[];
  readonly restartsAtMs: number[];
  readonly exits: { readonly atMs: number; readonly reason: string; readonly exitCode: number }[];
}

export interface PodLane {
  readonly uid: string;
  /** An object's id is `namespace/kind/name` or `kind/name`, with the kind in lower case. */
  readonly id: string;
  readonly name: string;
  /** The id of the Deployment, StatefulSet or the like that it belongs to. */
  readonly workload?: string;
  readonly revision?: string;
  node?: string;
  readonly states: { readonly atMs: number; readonly state: PodState; readonly reason?: string }[];
  readonly containers: ContainerLane[];
}

export interface WorkloadLane {
  readonly id: string;
  readonly desired: { readonly atMs: number; readonly replicas: number }[];
  /** Whether an HPA has had it as its target. */
  autoscaled?: boolean;
}

export interface NodeLane {
  readonly name: string;
  readonly zone?: string;
  readonly hollow?: boolean;
  readonly states: { readonly atMs: number; readonly state: "ready" | "not-ready" | "gone" }[];
}

export interface LoadLane {
  readonly name: string;
  /** As the drill wrote it. */
  readonly target: string;
  readonly fromMs: number;
  toMs?: number;
  /** The stretches in which its rate was changing. */
  readonly changes: readonly Window[];
  readonly seconds: SecondResult[];
  pods: readonly PodResult[];
}

export interface EventEntry {
  readonly atMs: number;
  /** The id of the object that it is about. */
  readonly about: string;
  readonly type: string;
  readonly reason: string;
  readonly message: string;
  /** Occurrences since the last entry for the same event. */
  readonly count: number;
}

export interface FaultEntry {
  readonly atMs: number;
  readonly verb: string;
  readonly target: string;
  readonly components: readonly string[];
}

export interface StepEntry {
  readonly atMs: number;
  toMs?: number;
  readonly type: string;
  readonly text: string;
  /** For an `inject` step: the fault, and the names of the pods that got it. */
  injected?: { readonly fault: string; readonly pods: readonly string[] };
}

export interface Window {
  readonly fromMs: number;
  readonly toMs: number;
}

/** All that was seen, each list oldest first. */
export interface Timeline {
  readonly steps: StepEntry[];
  readonly phases: { readonly atMs: number; readonly name: string }[];
  faults: readonly FaultEntry[];
  /** Stretches above speed 1 were fast-forwarded. */
  speeds: SpeedHistory;
  readonly loads: LoadLane[];
  readonly workloads: WorkloadLane[];
  readonly pods: PodLane[];
  readonly nodes: NodeLane[];
  readonly events: EventEntry[];
  readonly decisions: DecisionRecord[];
}

export type Outcome = "pass" | "fail" | "inconclusive";

export interface Check extends Window {
  readonly phase?: string;
  /** Such as `error rate at most 0.1%`. */
  readonly expected: string;
  readonly observed: string;
  readonly outcome: Outcome;
  /** Why it is inconclusive. */
  readonly doubt?: string;
  /** What held up the object of a wait that timed out. */
  readonly diagnosis?: Diagnosis;
  /** `file:line` */
  readonly source?: string;
}

export interface RunRecord extends Window {
  readonly format: typeof RECORD_FORMAT;
  readonly name: string;
  readonly about?: string;
  readonly file?: string;
  readonly variables: Variables;
  /** The variables that the drill's matrix set. */
  readonly matrix: Variables;
  readonly isolation: string;
  /** `error`: a step could not be carried out, or the run was interrupted. */
  readonly verdict: Outcome | "error";
  readonly error?: string;
  /** Why the whole run proves nothing, such as a host that was too busy. */
  readonly doubts: readonly string[];
  readonly checks: readonly Check[];
  /** The API server's warnings about the manifests. */
  readonly warnings: readonly string[];
  readonly timeline: Timeline;
}

export const emptyTimeline = (): Timeline => ({
  steps: [],
  phases: [],
  faults: [],
  speeds: [],
  loads: [],
  workloads: [],
  pods: [],
  nodes: [],
  events: [],
  decisions: [],
});

export const idOf = (kind: string, { namespace, name }: { namespace?: string; name?: string }): string =>
  `${namespace ? `${namespace}/` : ""}${kind.toLowerCase()}/${name}`;

/** The entry in force at that time. */
export const inForce = <T extends { readonly atMs: number }>(
  entries: readonly T[],
  atMs: number,
): T | undefined => entries.findLast((entry) => entry.atMs <= atMs);

export const during = <T extends { readonly atMs: number }>(
  entries: readonly T[],
  { fromMs, toMs }: Window,
): T[] => entries.filter(({ atMs }) => atMs >= fromMs && atMs < toMs);

export const withoutNamespace = (id: string): string => id.split("/").slice(-2).join("/");
