// The messages between the dashboard's process and its page.
import type { Tone, ChartStack } from "#charts/model";
import type { Diagnosis } from "#diagnosis/finding";
import type { AnyProcessInjection } from "#faults/injections";
import type { RemedyVerb } from "#faults/table";
import type { WrittenRequest } from "#faults/written-request";
import type { DecisionText } from "#diagnosis/hpa-decision-text";
import type { NamedObject } from "./keys.ts";
import type { Counts, PodState } from "./pod-states.ts";

/** In a cluster with more pods, or more nodes, the page gets each node's counts and not the pods themselves. */
export const MAX_SHOWN_PODS = 1500;
export const MAX_NODE_CARDS = 30;
/** The node name of pods that have not been scheduled. */
export const NO_NODE = "";

/** Rates are those of this many seconds. */
export const RATE_SECONDS = 5;
/** An action that cannot be started within this time of its click is dropped. */
export const ACTION_DEADLINE_MS = 4000;

/** How an object is doing. */
export interface Health {
  readonly tone: Tone;
  /** A few words, such as "2 of 3 ready, 1 hung". */
  readonly text: string;
  /** A sentence on the cause, if more is known than the text says. */
  readonly cause?: string;
}

/** CPU in millicores, and memory in bytes. */
export interface Amount {
  readonly cpu: number;
  readonly memory: number;
}

export interface PodRow {
  readonly uid: string;
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly state: PodState;
  /** The faults that are in force on it, such as "slow is injected". */
  readonly faults?: readonly string[];
  /** `status`, `ready` and `restarts` are as in the columns of `kubectl get pods`. */
  readonly status: string;
  readonly ready: string;
  readonly restarts: number;
  readonly workload?: string;
  readonly revision?: number;
}

/** The problems of a process or a node, such as `killed`, and the remedies that undo them. */
export interface FaultState {
  readonly problems: readonly string[];
  readonly remedies: readonly RemedyVerb[];
}

export interface NodeRow extends FaultState {
  readonly name: string;
  readonly zone: string;
  readonly hollow: boolean;
  /** The node's readiness as Kubernetes sees it, which lags behind `problems`. It is empty until nodes have been read. */
  readonly condition: string;
  readonly health: Health;
  /** `cordoned`, and the conditions other than Ready that are true. */
  readonly flags: readonly string[];
  readonly counts: Counts;
  readonly allocatable: Amount;
  readonly requested: Amount;
  readonly used?: Amount;
}

export interface WorkloadRow extends NamedObject {
  /** `Kind/namespace/name` */
  readonly key: string;
  readonly health: Health;
  /** Set if some of its containers do not run their image. */
  readonly runsAs?: "stand-in" | "hollow";
  readonly desired: number;
  /** The number of ready pods in the workload's status, which lags behind `counts` while the controllers are slow. */
  readonly reported: number;
  readonly counts: Counts;
  readonly hpa?: HpaSummary;
}

export interface HpaSummary {
  readonly name: string;
  readonly min: number;
  readonly max: number;
  /** The name of the ScaledObject that owns it, if one does. */
  readonly scaledObject?: string;
  /** The CPU target and the last value seen, as a share of the pods' requests or in millicores per pod. */
  readonly cpu?: { readonly unit: "share" | "millicores"; readonly target: number; readonly seen?: number };
}

/** The kinds of object that load can be sent to, each with its word in a load's target. */
export const LOAD_TARGETS = {
  Service: "svc",
  Ingress: "ingress",
  Gateway: "gateway",
  HTTPRoute: "httproute",
} as const;

export type ServiceKind = keyof typeof LOAD_TARGETS;

/** A Service, or an object through which requests enter the cluster. */
export interface ServiceRow extends NamedObject {
  readonly key: string;
  readonly kind: ServiceKind;
  readonly health: Health;
  /** A Service's TCP ports. */
  readonly ports: readonly number[];
  /** Set if something leads to it, and it does not exist. */
  readonly isMissing?: boolean;
}

/** The traffic on a link over the last `RATE_SECONDS`, as one source has counted it. */
export interface Flow {
  /** Loads and the Ingress controller count requests. The kernel and the proxy count connections. */
  readonly source: "load" | "ingress" | "kernel" | "proxy";
  readonly perSecond: number;
  /** Each cause's share of all that were counted. */
  readonly failures: Readonly<Record<string, number>>;
  /** The connections that are open, or a load's requests that wait for an answer. */
  readonly open: number;
}

export const countsRequests = ({ source }: Flow): boolean => source === "load" || source === "ingress";

/** An arrow of the map. Its ends are the keys of workloads, Services, loads or other clients. */
export interface LinkRow {
  readonly key: string;
  readonly from: string;
  readonly to: string;
  /** How the link is known. */
  readonly basis: "load" | "rule" | "selector" | "settings" | "seen" | "fault";
  readonly health: Health;
  /** The shortest form of the health, for the arrow itself. */
  readonly label: string;
  readonly flows: readonly Flow[];
  /** Why its traffic is not counted, if it is not. */
  readonly unmeasured?: string;
  /** When it last had traffic, if it has none now. */
  readonly lastSeenMs?: number;
  /** The ids of the rules that act on its packets. */
  readonly rules: readonly number[];
  /** The targets of a fault that would strike it. Without `from`, that fault strikes every other caller too. */
  readonly faultTargets?: { readonly target: string; readonly from?: string };
}

export interface ComponentRow extends FaultState {
  readonly name: string;
  readonly role?: "leader" | "standby";
  readonly health: Health;
  readonly restarts: number;
}

export interface LoadRow {
  readonly id: string;
  readonly namespace: string;
  /** As the command line takes it. */
  readonly target: string;
  readonly health: Health;
  /** The requests a second that it is meant to send now. */
  readonly rate: number;
  /** Absent once it has ended. */
  readonly secondsLeft?: number;
  readonly sent: number;
  readonly failed: number;
  readonly failuresByCause: Readonly<Record<string, number>>;
  readonly responsesByStatus: Readonly<Record<string, number>>;
}

/** A fault that is a rule, and is in force. */
export interface RuleRow {
  readonly id: number;
  readonly text: string;
  /** Its text says what the rule has struck. */
  readonly health: Health;
  readonly remedy: Action & { readonly type: "fault" };
}

export interface Overview {
  readonly name: string;
  readonly speed: number;
  readonly components: readonly ComponentRow[];
  readonly rules: readonly RuleRow[];
  readonly loads: readonly LoadRow[];
  /** Warnings about the parts of the page that cannot be trusted now. */
  readonly notices: readonly { readonly text: string; readonly sinceMs: number }[];
  /** What is known of the cluster's objects: all, what was true before the API server failed, or not all yet. */
  readonly objects: "current" | "stale" | "unread";
  /** Set while the supervisor does not answer, so that nothing is known to be current. */
  readonly isSupervisorSilent?: boolean;
  /** Whether `why` has been asked about every object. A large cluster is spared that. */
  readonly diagnosis: "done" | "pending" | "skipped";
  /** The objects that are stuck and have no row, such as a claim that is not bound. */
  readonly otherProblems: readonly (NamedObject & { readonly health: Health })[];
  /** Why the map has no links, or lacks the figures of some. */
  readonly trafficNote?: string;
}

export interface Rows {
  readonly nodes: NodeRow;
  readonly pods: PodRow;
  readonly workloads: WorkloadRow;
  readonly services: ServiceRow;
  readonly links: LinkRow;
}

/**
 * The first update on a connection has every row. Later ones have the rows that changed, with null for a row that is
 * gone.
 */
export type Update = { readonly [T in keyof Rows]?: Readonly<Record<string, Rows[T] | null>> } & {
  readonly overview?: Overview;
  readonly summarized?: boolean;
};

export type Action =
  | ({ readonly type: "fault" } & WrittenRequest)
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
      /** The kind of object that `service` names. By default, a Service. */
      readonly kind?: (typeof LOAD_TARGETS)[ServiceKind];
      readonly service: string;
      /** Left out for any other kind, whose rules give it. */
      readonly port?: number;
      readonly path: string;
      readonly rate: number;
      readonly seconds: number;
    }
  | { readonly type: "steer"; readonly id: string; readonly rate: number };

/** A part of a detail panel, or the error from reading it. Each part has its own source, which may be down. */
export type Fetched<T> = { readonly value: T } | { readonly error: string };

export interface EventRow {
  readonly atMs: number;
  readonly warning: boolean;
  readonly reason: string;
  readonly message: string;
  readonly count: number;
}

export interface PodList {
  /** The least healthy first. */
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

export type TimedDecision = DecisionText & { readonly atMs: number };

export interface WorkloadDetail {
  readonly podGroups: readonly PodGroup[];
  readonly bounds?: string;
  readonly decision?: Fetched<TimedDecision | null>;
  /** The last poll of its ScaledObject's triggers. */
  readonly poll?: Fetched<TimedDecision | null>;
  /** The descheduler's latest pass that chose one of its pods, or else its latest. Absent if there is no descheduler. */
  readonly descheduling?: Fetched<TimedDecision | null>;
  readonly events: Fetched<readonly EventRow[]>;
}

export interface ServiceDetail {
  /** Its settings that decide where traffic goes, such as its selector or its rules. */
  readonly settings: readonly (readonly [name: string, value: string])[];
  /** The pods in a Service's EndpointSlices. */
  readonly endpoints?: PodList;
  readonly events: Fetched<readonly EventRow[]>;
}

export interface ContainerRow {
  readonly name: string;
  readonly image: string;
  readonly standIn: boolean;
  /** How to run the real image in place of a stand-in. */
  readonly advice?: string;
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

/** The query and the answer of each view that a page can ask for. The answer is null for an object that does not exist. */
export interface Views {
  readonly charts: { query: { workload: string; minutes: string }; answer: ChartStack };
  readonly why: { query: { kind: string; namespace: string; name: string }; answer: Diagnosis | null };
  readonly node: { query: { name: string }; answer: PodList };
  readonly workload: { query: { key: string }; answer: WorkloadDetail | null };
  readonly service: { query: { key: string }; answer: ServiceDetail | null };
  readonly pod: { query: { uid: string; container: string; previous: string }; answer: PodDetail | null };
}

/** What a page sends over its WebSocket. `deadlineMs` is on the clock that `atMs` of the server's messages reads. */
export type PageMessage = { readonly id: number } & (
  | { readonly view: keyof Views; readonly query: Readonly<Record<string, string>> }
  | { readonly action: Action; readonly deadlineMs: number }
);

/** An update with nothing in it is a heartbeat. An action is `started` before it has its answer. */
export type ServerMessage =
  | { readonly type: "update"; readonly atMs: number; readonly update: Update }
  | { readonly type: "started"; readonly id: number }
  | { readonly type: "answer"; readonly id: number; readonly value: unknown }
  | { readonly type: "error"; readonly id: number; readonly reason: string };

/** The code with which the server closes a WebSocket that is one too many. */
export const TOO_MANY_PAGES = 4000;
export const MAX_PAGES = 32;
