// What the dashboard's process and its page say to each other.
import type { Tone, ChartStack } from "#charts/model";
import type { Diagnosis } from "#diagnosis/finding";
import type { AnyProcessInjection } from "#faults/injections";
import type { RemedyVerb } from "#faults/table";
import type { ParameterlessVerb } from "#faults/verbs";
import type { DecisionText } from "#diagnosis/hpa-decision-text";

/** In a cluster with more pods, or more nodes, the page gets each node's counts and not the pods themselves. */
export const MAX_SHOWN_PODS = 1500;
export const MAX_NODE_CARDS = 30;
/** Stands for the node of pods that have none. */
export const NO_NODE = "";

export type Counts = Partial<Record<Tone, number>>;

/** Millicores and bytes. */
export interface Amount {
  readonly cpu: number;
  readonly memory: number;
}

export interface PodRow {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly tone: Tone;
  /** As kubectl's columns. */
  readonly status: string;
  readonly ready: string;
  readonly restarts: number;
  readonly workload?: string;
  readonly revision?: number;
}

/** What has been done to a process or a machine, and what undoes it. */
export interface FaultState {
  readonly problems: readonly string[];
  readonly remedies: readonly RemedyVerb[];
}

export interface NodeRow extends FaultState {
  readonly name: string;
  readonly zone: string;
  readonly hollow: boolean;
  /** What Kubernetes believes, which trails the `problems`. */
  readonly condition: string;
  readonly flags: readonly string[];
  readonly counts: Counts;
  readonly allocatable: Amount;
  readonly requested: Amount;
  readonly used?: Amount;
}

export interface WorkloadRow {
  /** `Kind/namespace/name` */
  readonly key: string;
  readonly kind: string;
  readonly namespace: string;
  readonly name: string;
  readonly desired: number;
  /** Ready pods by its status, which trails the `counts` while the controllers are behind. */
  readonly reported: number;
  readonly counts: Counts;
  readonly hpa?: HpaSummary;
}

export interface HpaSummary {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  /** A share of the pods' requests, or millicores a pod. */
  readonly cpu?: { readonly unit: "share" | "millicores"; readonly target: number; readonly seen?: number };
}

export interface ServiceRow {
  readonly namespace: string;
  readonly name: string;
  readonly ports: readonly number[];
}

export interface ComponentRow extends FaultState {
  readonly name: string;
  readonly role?: "leader" | "standby";
  readonly restarts: number;
}

export interface LoadRow {
  readonly id: string;
  readonly namespace: string;
  readonly target: string;
  readonly secondsLeft: number;
  readonly sent: number;
  readonly failed: number;
}

export interface Overview {
  readonly name: string;
  readonly speed: number;
  readonly components: readonly ComponentRow[];
  readonly loads: readonly LoadRow[];
  /** What cannot be trusted now, and why. */
  readonly notices: readonly { readonly text: string; readonly sinceMs: number }[];
  /** Whether the objects shown may have changed since. */
  readonly stale: boolean;
}

export interface Rows {
  readonly nodes: NodeRow;
  readonly pods: PodRow;
  readonly workloads: WorkloadRow;
  readonly services: ServiceRow;
}

/** One line of `/api/stream`. The first has every row; later ones what changed, and null for what went. */
export type Update = { readonly [T in keyof Rows]?: Readonly<Record<string, Rows[T] | null>> } & {
  readonly overview?: Overview;
  readonly summarized?: boolean;
};

export type Action =
  | {
      readonly type: "fault";
      readonly verb: ParameterlessVerb | RemedyVerb;
      readonly target: string;
    }
  | { readonly type: "delete"; readonly namespace: string; readonly name: string }
  | {
      readonly type: "inject";
      readonly namespace: string;
      readonly name: string;
      readonly fault: AnyProcessInjection;
    }
  | { readonly type: "speed"; readonly speed: number }
  | {
      readonly type: "load";
      readonly namespace: string;
      readonly service: string;
      readonly port: number;
      readonly path: string;
      readonly rate: number;
      readonly seconds: number;
    }
  | { readonly type: "steer"; readonly id: string; readonly rate: number };

/** Each part of a detail has a source of its own, which may be down. */
export type Fetched<T> = { readonly value: T } | { readonly error: string };

export interface EventRow {
  readonly atMs: number;
  readonly warning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
}

export interface PodList {
  /** The least well first. */
  readonly pods: readonly PodRow[];
  readonly total: number;
}

export interface PodGroup extends PodList {
  /** The ReplicaSet or Job between the workload and these pods. */
  readonly owner?: {
    readonly kind: string;
    readonly name: string;
    readonly desired: number;
    readonly revision?: number;
  };
}

export interface WorkloadDetail {
  readonly podGroups: readonly PodGroup[];
  readonly bounds?: string;
  readonly decision?: Fetched<(DecisionText & { readonly atMs: number }) | null>;
  readonly events: Fetched<readonly EventRow[]>;
}

export interface ContainerRow {
  readonly name: string;
  readonly image: string;
  readonly standIn: boolean;
  readonly restarts: number;
  readonly lastExit?: string;
}

export interface PodDetail {
  readonly pod: PodRow;
  readonly containers: Fetched<readonly ContainerRow[]>;
  readonly stack: ChartStack;
  readonly probes: Fetched<{ readonly lastFailure?: string; readonly any: boolean }>;
  readonly events: Fetched<readonly EventRow[]>;
  readonly logs: Fetched<string>;
}

/** What `/api/NAME?QUERY` answers. Null is for something that does not exist. */
export interface Views {
  readonly charts: { query: { workload: string; minutes: string }; answer: ChartStack };
  readonly why: { query: { kind: string; namespace: string; name: string }; answer: Diagnosis | null };
  readonly node: { query: { name: string }; answer: PodList };
  readonly workload: { query: { key: string }; answer: WorkloadDetail | null };
  readonly pod: { query: { uid: string; container: string; previous: string }; answer: PodDetail | null };
}
