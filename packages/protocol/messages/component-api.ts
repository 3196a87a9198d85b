import type { ApiFaultHit, Refusal } from "./api-access.ts";
import type { CallReport } from "./calls.ts";
import type { ContainerReading } from "./container-reading.ts";
import type { DeschedulerPass, PassFilter } from "./descheduler-passes.ts";
import type { Injection } from "./faults.ts";
import type { DecisionFilter, DecisionRecord } from "./hpa-decisions.ts";
import type { EntryQuery, EntryRoute } from "./ingress.ts";
import type { PlacementExplanation } from "./placement.ts";
import type { ProbeStreak } from "./probe-streak.ts";
import type { WorkDone } from "./stand-in.ts";

/** The outcome of one connection to a Service's backend. */
export interface BackendConnection {
  readonly pod: string;
  /** The pod's port. */
  readonly port: number;
  /** `unknown` if the way to the pod failed, and not the pod. */
  readonly outcome: "connected" | "refused" | "timeout" | "hollow" | "unknown";
}

export interface ServicePortRef {
  readonly namespace: string;
  readonly name: string;
  readonly port: number;
}

/** A fault for the containers of one pod. */
export interface PodInjection {
  readonly podUid: string;
  /** By default, all of the pod's containers. */
  readonly container?: string;
  readonly fault: Injection | WorkDone;
}

/** The methods of the Component service in proto/component.proto, with the types of their JSON payloads. */
export interface ComponentApi {
  /** Resolves unless the component is frozen. */
  ping(): Promise<void>;
  /** Returns the component's own Prometheus page. */
  getMetrics(): Promise<string>;
  /** Returns the API server's Prometheus page on the cluster's objects, or a runtime's on its containers. */
  getObjectMetrics(): Promise<string>;
  /** Returns the API server's recent refusals of pods' requests. */
  listRefusals(): Promise<Refusal[]>;
  /** Returns the names of a namespace's ServiceAccounts, from the API server. */
  listServiceAccounts(namespace: string): Promise<string[]>;
  /** Returns what the API server's faults have struck since the last call. */
  takeApiFaultHits(): Promise<ApiFaultHit[]>;
  /** Returns the leading HPA controller's recent decisions, oldest first. */
  listHpaDecisions(filter: DecisionFilter): Promise<DecisionRecord[]>;
  /** Returns the descheduler's recent passes, oldest first. */
  listDeschedulerPasses(filter: PassFilter): Promise<DeschedulerPass[]>;
  /** Returns the leading scheduler's last decision on a pod, if it has kept one. */
  getPlacement(podUid: string): Promise<PlacementExplanation | null>;
  /** Returns a node agent's recent probe results for a pod, oldest first for each probe. */
  listProbeResults(podUid: string): Promise<readonly ProbeStreak[]>;
  /** Has a node agent end its pods, and resolves when the node may power off. A notice above 0 is a spot reclaim's. */
  shutDownNode(noticeMs: number): Promise<void>;
  /** Returns a runtime's running containers, with their usage at this moment. */
  listContainers(): Promise<ContainerReading[]>;
  /** Has a runtime do a fault to a pod's containers, and returns their names. */
  injectFault(injection: PodInjection): Promise<string[]>;
  /** Has a runtime stop all its containers, or continue them. */
  setPodsFrozen(frozen: boolean): Promise<void>;
  /** Returns the pods that the proxy has a route to, as `namespace/name`. */
  listRoutedPods(): Promise<string[]>;
  /** Has the proxy open and close one connection to each backend, up to 50, of a Service's TCP port. */
  connectToBackends(port: ServicePortRef): Promise<BackendConnection[]>;
  /** Returns the connections that the proxy has seen, or the requests of the Ingress controller, since the last call. */
  takeCalls(): Promise<CallReport>;
  /** Has the Ingress controller choose a request that reaches an object's rules. */
  findEntryRoute(query: EntryQuery): Promise<EntryRoute>;
}

/** A component's implementations of the methods that apply to it. A UserError's message is shown to the user. */
export type ComponentHandlers = {
  readonly [Method in keyof ComponentApi]?: (
    ...parameters: Parameters<ComponentApi[Method]>
  ) => ReturnType<ComponentApi[Method]> | Awaited<ReturnType<ComponentApi[Method]>>;
};
