// What `check` did to each object. With the run's timeline, this is all that a scorecard needs.
import type { Workload } from "#judge/advice/workloads";
import type { Manifest } from "#drill/manifests/manifests";
import type { Names } from "#drill/objects/names";
import type { Evaluation } from "#judge/measurement";
import type { Check, Window } from "#record/record";

export const SCENARIOS = ["start", "pod-kill", "rollout", "node-loss", "drain", "spike"] as const;
export type Scenario = (typeof SCENARIOS)[number];

export const SPIKE_FACTOR = 3;

export const scenarioWords = (scenario: Scenario): string => scenario.replace("-", " ");

/** An object that has a row in the scorecard. */
export interface Subject {
  /** As in the timeline. */
  readonly id: string;
  /** As a step names it. */
  readonly target: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace?: string;
  /** `file:line` */
  readonly source: string;
}

export type Traffic =
  | {
      readonly type: "loaded";
      /** As `svc/NAME:PORT/PATH`. */
      readonly route: string;
      /** Only the path of a probe answered, and that does none of the app's work. */
      readonly isProbePath?: boolean;
    }
  /** It serves nothing by design, so only its pods are judged. */
  | { readonly type: "none" }
  /** It serves, and could not be loaded. The reason follows "as", and names what would help. */
  | { readonly type: "unloaded"; readonly reason: string };

/** A subject that has pods. */
export interface WorkloadSubject extends Subject {
  workload: Workload;
  traffic: Traffic;
}

/** A promise that is judged as the run goes, since the timeline alone cannot tell. */
export type Assertion = Evaluation & Pick<Check, "diagnosis" | "logs" | "advice">;

export interface ScenarioRun {
  readonly scenario: Scenario;
  readonly subject: Subject | WorkloadSubject;
  readonly window: Window;
  readonly assertions?: readonly Assertion[];
  /** Its pods, and its requests if it is loaded, are judged over the window. */
  readonly isMeasured?: boolean;
  /** Requests before this time fail whatever the manifest says, so they are reported and not judged. */
  readonly judgedFromMs?: number;
  readonly node?: string;
  /** For the start: when all was up. Until then, a real program may crash for want of another. */
  readonly steadyMs?: number;
  /** Why the scenario promises nothing for it. Like `untested`, it follows "as". */
  readonly skipped?: string;
  /** Why what the scenario promises could not be measured. */
  readonly untested?: string;
  readonly notes?: readonly string[];
}

/** The result of the start scenario for a Service, an HPA or a budget. */
export interface ObjectResult extends Pick<ScenarioRun, "assertions" | "skipped" | "untested"> {
  /** The workloads that it governs, or else the one that it was likeliest meant for. */
  readonly workloads?: readonly Workload[];
}

/** Why a workload takes no part in a scenario. */
export type Omission = Pick<ScenarioRun, "skipped" | "untested">;

export const isWorkloadSubject = (subject: Subject): subject is WorkloadSubject => "workload" in subject;

export const routeOf = ({ traffic }: WorkloadSubject): string | undefined =>
  traffic.type === "loaded" ? traffic.route : undefined;

export function subjectOf({ id, source, resource, object }: Manifest, names: Names): Subject {
  const { name, namespace } = object.metadata;
  return { id, target: names.shorten(id), kind: resource.kind, name, namespace, source };
}
