// The record of what `check` did to each object. With the run's timeline, this is all that a scorecard needs.
import type { Manifest } from "#drill/manifests/manifests";
import type { NameResolver } from "#drill/objects/names";
import type { Workload } from "#judge/advice/workloads";
import type { Evaluation } from "#judge/measurement";
import type { TrafficSettings } from "#load/traffic-settings";
import type { Check, Window } from "#record/record";

export const SCENARIOS = ["start", "pod-kill", "rollout", "node-loss", "drain", "spike"] as const;
export type Scenario = (typeof SCENARIOS)[number];

export const SPIKE_FACTOR = 3;

export const spikePhaseOf = (target: string): string => `spike: ${target}`;

export const scenarioWords = (scenario: Scenario): string => scenario.replace("-", " ");

/** An object that has a row in the scorecard. */
export interface Subject {
  /** The object's id in the timeline. */
  readonly id: string;
  /** The object's name in a step, such as `deployment/web`. */
  readonly target: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
  /** Where it is written, as `file:line`. */
  readonly source: string;
}

export type PortProtocol = Required<Pick<TrafficSettings, "protocol">> & { readonly tls?: true };

/** What a workload's load sends, and which answers it takes. */
export type LoadRequest = PortProtocol & Pick<TrafficSettings, "body" | "expect">;

/** What a load's rate counts. */
export const unitOf = ({ protocol }: PortProtocol): string =>
  ({ http: "requests", h2: "HTTP/2 requests", grpc: "gRPC calls", tcp: "connections" })[protocol];

/** The start of the name of a phase in which a workload's Services lead nowhere on purpose. */
export const CUT_OFF_PHASE = "cut off, to see the load command fail";

/** Whether a workload gets load, and by which route. */
export type Traffic =
  | {
      readonly type: "loaded";
      /** The load's target, as `svc/NAME:PORT/PATH` or `ingress/NAME:PORT/PATH`. */
      readonly route: string;
      /** Whether only a probe's path answered, which does none of the app's work. */
      readonly isProbePath?: boolean;
      /** Whether the app answers only with redirects, which do none of its work either. */
      readonly isRedirected?: boolean;
      /** By default, a GET over plain HTTP/1.1. */
      readonly request?: LoadRequest;
    }
  /** The user's own command sends the load. */
  | {
      readonly type: "command";
      readonly command: string;
      /** How long it ran at rest. */
      readonly usualMs: number;
      /** Why its success proves nothing, until it has been seen to fail without the workload. */
      readonly unproven?: string;
    }
  /** The workload serves nothing by design, so only its pods are judged. */
  | { readonly type: "none" }
  /** The workload serves, but could not be sent load. The reason follows "as", and says what would help. */
  | { readonly type: "unloaded"; readonly reason: string };

/** A subject that has pods. */
export interface WorkloadSubject extends Subject {
  workload: Workload;
  traffic: Traffic;
}

/** A condition that is judged during the run, because the timeline alone cannot show it. */
export type Assertion = Evaluation & Pick<Check, "diagnosis" | "logs" | "advice" | "output">;

/** The run of one scenario on one subject: a cell of the scorecard, before it is scored. */
export interface ScenarioRun {
  readonly scenario: Scenario;
  readonly subject: Subject | WorkloadSubject;
  readonly window: Window;
  readonly assertions?: readonly Assertion[];
  /** Whether the subject's pods, and its requests if it has load, are judged over the window. */
  readonly isMeasured?: boolean;
  /** Requests before this time fail whatever the manifest says, so they are reported and not judged. */
  readonly judgedFromMs?: number;
  readonly node?: string;
  /**
   * In the start scenario, the time when every workload was up. Until then, a real program may crash because another is
   * missing.
   */
  readonly steadyMs?: number;
  /** Why the scenario does not apply to the subject. Like `untested`, it is a clause that follows "as". */
  readonly skipped?: string;
  /** Why the scenario applies but could not be measured. */
  readonly untested?: string;
  readonly notes?: readonly string[];
}

/** The result of the start scenario for a Service, an HPA or a budget. */
export interface ObjectResult extends Pick<ScenarioRun, "assertions" | "skipped" | "untested" | "notes"> {
  /** The workloads that the object selects or scales, or else the one that it was most likely meant for. */
  readonly workloads?: readonly Workload[];
}

/** Why a workload takes no part in a scenario. */
export type Omission = Pick<ScenarioRun, "skipped" | "untested">;

export const isWorkloadSubject = (subject: Subject): subject is WorkloadSubject => "workload" in subject;

export const routeOf = ({ traffic }: WorkloadSubject): string | undefined =>
  traffic.type === "loaded" ? traffic.route : undefined;

export function subjectOf({ id, source, resource, object }: Manifest, names: NameResolver): Subject {
  const { name, namespace } = object.metadata;
  return { id, target: names.shorten(id), kind: resource.kind, name, namespace, source };
}
