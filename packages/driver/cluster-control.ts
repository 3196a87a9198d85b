import type { RealDuration } from "#base/time";
import type { FaultRequest } from "#faults/request";
import type { LoadUpdates, LoadPlanInit, LoadProgress } from "#proto/load";
import type { ClusterStatus, NodeStatus } from "#proto/supervisor";
import type { Refusal } from "#protocol/messages/api-access";
import type { CallReport } from "#protocol/messages/calls";
import type { BackendConnection, PodInjection, ServicePortRef } from "#protocol/messages/component-api";
import type { ContainerReading } from "#protocol/messages/container-reading";
import type { DeschedulerPass, PassFilter } from "#protocol/messages/descheduler-passes";
import type { DecisionFilter, DecisionRecord } from "#protocol/messages/hpa-decisions";
import type { PlacementExplanation } from "#protocol/messages/placement";
import type { ProbeStreak } from "#protocol/messages/probe-streak";
import type { NodeConfig } from "#protocol/settings/cluster-config";

/**
 * The facts that components know and the Kubernetes API does not show. A component that is down or frozen makes the
 * call reject with a `UserError`. Without the capability `readings`, each call gives an empty result.
 */
export interface ComponentReadings {
  /** The containers that run on a node now, with their usage. */
  containersOn(node: string, timeout?: RealDuration): Promise<ContainerReading[]>;
  /** The recent passes of the horizontal pod autoscaler, oldest first. */
  autoscalerDecisions(filter: DecisionFilter, timeout?: RealDuration): Promise<DecisionRecord[]>;
  /** The recent passes of kubedrill's own descheduler, oldest first. Ask only if `status` lists that component. */
  deschedulerPasses?(filter: PassFilter, timeout?: RealDuration): Promise<DeschedulerPass[]>;
  /** The recent requests of pods that RBAC refused, and would refuse still. */
  refusals(timeout?: RealDuration): Promise<Refusal[]>;
  /** The scheduler's last decision on a pod, if it has kept one. */
  placementOf(podUid: string, timeout?: RealDuration): Promise<PlacementExplanation | null>;
  /** A pod's recent probe results, oldest first within each probe. */
  probeResults(node: string, podUid: string): Promise<readonly ProbeStreak[]>;
  /** The pods that some Service routes to, as `namespace/name`. */
  routedPods(): Promise<string[]>;
  /** Opens and closes one connection to each backend, up to 50, of a Service's TCP port. */
  connectToBackends(port: ServicePortRef): Promise<BackendConnection[]>;
  /** Who has called whom since the last call, as `proxy` or `ingress` saw it. Only the live page may ask. */
  takeCalls?(component: string, timeout?: RealDuration): Promise<CallReport>;
  /** A component's Prometheus page. `component` is a name that `status` lists, or `GROUP/leader`. */
  metricsOf(component: string): Promise<string>;
}

/** Something that `check` would do, and that a driver's settings may not let it. */
export type Attempt =
  | { readonly type: "kill" | "cordon" }
  | { readonly type: "load"; readonly plan: Pick<LoadPlanInit, "namespace" | "service" | "entry"> };

/** The operations on a cluster that the Kubernetes API does not have. `Capability` says which are optional. */
export interface ClusterControl extends ComponentReadings {
  /** The components, nodes, speed and fault log. */
  status(): Promise<ClusterStatus>;
  /** The cluster's folder, if its disk is too full for the store to write. */
  fullFolder(): string | undefined;
  /** Why that cannot be done on this cluster, as a clause that follows "as". Absent if all of it always can. */
  obstacleTo?(attempt: Attempt): string | undefined;

  /** Applies a fault or a remedy, and resolves once it is in force. Gives what it changed: components, or a rule's target. */
  fault(request: FaultRequest): Promise<string[]>;
  /** Applies a fault to the containers of a pod on that node. Gives their names. */
  injectIntoPod(node: string, injection: PodInjection): Promise<string[]>;
  /** Adds something that was done through the API, such as a drain, to the fault log. */
  note(verb: string, target: string): Promise<void>;

  /** Resolves once the new nodes have registered. */
  addNodes(config: Partial<NodeConfig>, count: number): Promise<NodeStatus[]>;
  /** Sets how many times faster than real time the cluster's timers run. */
  setSpeed(speed: number): Promise<void>;

  /** Sends requests to a Service, and yields reports until the plan ends. Ends quietly when the signal aborts. */
  load(plan: LoadPlanInit, signal: AbortSignal): AsyncGenerator<LoadProgress>;
  /** Sets the rate of a load that has reported. At 0 the load ends, once its requests have. */
  setLoadRate(id: string, ratePerSecond: number): Promise<void>;
  /** Where a load reports many seconds together: has it report the next few by themselves, as they are complete. */
  splitLoadResults?(): void;
  /** The loads that run, and the results of all loads since that cursor. */
  loadsAfter(cursor: number): Promise<LoadUpdates>;
}
