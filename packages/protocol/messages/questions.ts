import type { ContainerReading } from "./container-reading.ts";
import type { Injection } from "./faults.ts";
import type { DecisionFilter, DecisionRecord } from "./hpa-decisions.ts";
import type { PlacementExplanation } from "./placement.ts";
import type { ProbeStreak } from "./probe-streak.ts";

/** How one connection to a Service's backend went. */
export interface BackendConnection {
  readonly pod: string;
  /** The pod's port. */
  readonly port: number;
  readonly outcome: "connected" | "refused" | "timeout" | "hollow";
}

/** What a component can be asked through the supervisor, by topic. Questions and answers travel as JSON. */
export interface Questions {
  /** Every component: its Prometheus page. */
  metrics: { question: null; answer: string };
  /** Every component: that it is not frozen. */
  alive: { question: null; answer: true };
  /** The API server, or a runtime: a Prometheus page on the cluster's objects, or on its containers. */
  "object-metrics": { question: null; answer: string };
  /** `hpa/leader`: its recent passes, oldest first. */
  decisions: { question: DecisionFilter; answer: DecisionRecord[] };
  /** A runtime: does a fault to a pod's containers, and gives their names. */
  inject: { question: { podUid: string; container?: string; fault: Injection }; answer: string[] };
  /** The leading scheduler: its last decision on a pod, if it has kept one. */
  placement: { question: { podUid: string }; answer: PlacementExplanation | null };
  /** A runtime: its running containers, as they are now. */
  containers: { question: null; answer: ContainerReading[] };
  /** A node agent: a pod's recent probe results, those of each probe oldest first. */
  probes: { question: { podUid: string }; answer: readonly ProbeStreak[] };
  /** The proxy: the pods that some route leads to, as `namespace/name`. */
  routed: { question: null; answer: string[] };
  /** The proxy: opens and closes one connection to each backend, up to 50, that a Service's TCP port routes to. */
  connect: { question: { namespace: string; name: string; port: number }; answer: BackendConnection[] };
  /** A runtime: stops all its containers, or lets them go on. */
  freeze: { question: boolean; answer: null };
}

export type Topic = keyof Questions;
export type QuestionOf<T extends Topic> = Questions[T]["question"];
export type AnswerOf<T extends Topic> = Questions[T]["answer"];
