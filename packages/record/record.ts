// What a run of a drill leaves behind. `run.json` is a RunRecord; times in it are Unix milliseconds.
import { groupBy } from "#base/collections";
import type { SpeedHistory } from "#base/time";
import type { Diagnosis } from "#diagnosis/finding";
import type { PodResult, SecondResult } from "#load/results";
import type { ProgramKind } from "#protocol/messages/container-reading";
import type { DecisionRecord } from "#protocol/messages/hpa-decisions";
import {
  parseProfile,
  problemWith,
  type Profile,
  type ProfileText,
  type SettingName,
} from "#protocol/settings/stand-in-profile";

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
  /** It is meant to end: an init container, or one of a pod that is not always restarted. */
  readonly runsOnce?: boolean;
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
  /** The ids of the Services that select it. */
  services?: readonly string[];
  /** The ids of the Services that its variables or arguments name as a host. */
  mentions?: readonly string[];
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
  /** As the drill wrote it, but for its query string. */
  readonly target: string;
  /** The id of its Service. */
  readonly service?: string;
  readonly timeoutMs?: number;
  readonly fromMs: number;
  toMs?: number;
  /** The stretches in which its rate was changing. */
  readonly changes: readonly Window[];
  readonly seconds: SecondResult[];
  pods: readonly PodResult[];
  responsesByStatus?: Readonly<Record<string, number>>;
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
  /** For an `inject` step: the fault, the names of the pods that got it, and the container if not all did. */
  injected?: { readonly fault: string; readonly pods: readonly string[]; readonly container?: string };
}

export interface Window {
  readonly fromMs: number;
  readonly toMs: number;
}

/** A stretch in which the host held the cluster up. */
export interface HostSample extends Window {
  /** How much later, at most, work ended than it would have with a CPU free. */
  readonly delayMs: number;
  /** The part of that delay in which nothing ran at all. */
  readonly stallMs: number;
}

/** The last lines of a container that failed, or that a wait gave up on. */
export interface ContainerLog {
  readonly atMs: number;
  /** The pod's id. */
  readonly pod: string;
  readonly container: string;
  /** Absent if it was still running. */
  readonly exitCode?: number;
  readonly lines: readonly string[];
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
  readonly host: HostSample[];
  readonly logs: ContainerLog[];
  routingDelayMs?: number;
}

/** A strategic merge patch. For an object that does not exist yet, it is the body of a new one. */
export interface Patch {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  readonly patch: object;
}

export interface Advice {
  /** The object to change, as a step names it. */
  readonly of: string;
  /** The cause, in words that are the same for every object that shares it. */
  readonly because: string;
  readonly evidence?: readonly string[];
  /** The field to change, where one can be named. */
  readonly setting?: string;
  readonly change: string;
  /** The change as data, where kubedrill can tell the values. */
  readonly patches?: readonly Patch[];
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
  /** The logs of the containers that kept it from holding. */
  readonly logs?: readonly ContainerLog[];
  readonly advice?: readonly Advice[];
  /** `file:line` */
  readonly source?: string;
}

export interface RunRecord extends Window {
  readonly format: typeof RECORD_FORMAT;
  readonly name: string;
  readonly about?: string;
  readonly file?: string;
  /** One that may not be shown has the value `[hidden]`. */
  readonly variables: Variables;
  /** The variables that the drill's matrix set. */
  readonly matrix: Variables;
  /** The steps marked as the fix were left out. */
  readonly withoutFix?: boolean;
  readonly isolation: string;
  /** `error`: a step could not be carried out, or the run was interrupted. */
  readonly verdict: Outcome | "error";
  readonly error?: string;
  /** Why the whole run proves nothing, such as a component that died unasked. */
  readonly doubts: readonly string[];
  readonly checks: readonly Check[];
  /** The API server's warnings about the manifests, image rules that matched nothing, and remarks on rate series. */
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
  host: [],
  logs: [],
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

export const overlaps = (a: Window, b: Window): boolean => a.fromMs < b.toMs && b.fromMs < a.toMs;

export const widened = ({ fromMs, toMs }: Window, ms: number): Window => ({
  fromMs: fromMs - ms,
  toMs: toMs + ms,
});

/** A setting of a stand-in. Undefined if it is unset, or if the record hides it. */
export function settingOf<N extends SettingName>({ profile }: ContainerLane, name: N): Profile[N] {
  const text = profile?.[name];
  return parseProfile(text === undefined || problemWith(name, text) ? {} : { [name]: text })[name];
}

export const stateNow = ({ states }: PodLane): PodState | undefined => states.at(-1)?.state;

/** The pod that had the name at that time: a StatefulSet's pods reuse theirs. */
export const podNamedAt = (namesakes: readonly PodLane[], atMs: number): PodLane | undefined =>
  namesakes.findLast(({ states }) => (states[0]?.atMs ?? Infinity) <= atMs);

/** The key of the pod that a load's requests went to. Records of the first release name no namespace. */
export const podIdIn = ({ service }: LoadLane, name: string): string =>
  service === undefined ? name : idOf("Pod", { namespace: service.split("/")[0], name });

/** Pods by id and by name, for `podIdIn`. */
export const indexOfPods = (pods: readonly PodLane[]): Map<string, PodLane[]> =>
  new Map([...groupBy(pods, ({ name }) => name), ...groupBy(pods, ({ id }) => id)]);

const PASSIVE_STEPS = new Set(["say", "phase", "expect", "wait", "waitUntil", "fastForward", "stopLoad"]);

export const changesSomething = ({ type }: { readonly type: string }): boolean => !PASSIVE_STEPS.has(type);

export const withoutNamespace = (id: string): string => id.split("/").slice(-2).join("/");
