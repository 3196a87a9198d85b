// The VerticalPodAutoscaler of `autoscaling.k8s.io/v1`, and which pods and resources it controls.
// Upstream: vertical-pod-autoscaler/pkg/utils/vpa/api.go.
import { controllerOf } from "../meta.ts";
import { defineResource, jobs, replicaSets, type Resource } from "../resources.ts";
import type { HorizontalPodAutoscaler, KubeObject, Pod, ResourceList } from "../types.ts";

export const SIZED_RESOURCES = ["cpu", "memory"] as const;
export type SizedResource = (typeof SIZED_RESOURCES)[number];

export const UPDATE_MODES = ["Off", "Initial", "Recreate", "InPlaceOrRecreate", "Auto"] as const;

export interface ContainerPolicy {
  readonly containerName?: string;
  readonly mode?: "Auto" | "Off";
  readonly minAllowed?: Readonly<Record<string, string | number>>;
  readonly maxAllowed?: Readonly<Record<string, string | number>>;
  readonly controlledResources?: readonly string[];
  readonly controlledValues?: "RequestsAndLimits" | "RequestsOnly";
}

export interface ContainerRecommendation {
  readonly containerName: string;
  readonly target: ResourceList;
  readonly lowerBound?: ResourceList;
  readonly upperBound?: ResourceList;
  readonly uncappedTarget?: ResourceList;
}

export interface VerticalCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly lastTransitionTime?: string;
}

export interface VerticalStatus {
  readonly recommendation?: { readonly containerRecommendations?: readonly ContainerRecommendation[] };
  readonly conditions?: readonly VerticalCondition[];
}

export interface VerticalPodAutoscaler extends KubeObject {
  readonly spec: {
    readonly targetRef: { readonly apiVersion?: string; readonly kind: string; readonly name: string };
    readonly updatePolicy?: {
      readonly updateMode?: (typeof UPDATE_MODES)[number];
      readonly minReplicas?: number;
      readonly evictionRequirements?: readonly {
        readonly resources: readonly string[];
        readonly changeRequirement: "TargetHigherThanRequests" | "TargetLowerThanRequests";
      }[];
    };
    readonly resourcePolicy?: { readonly containerPolicies?: readonly ContainerPolicy[] };
    readonly recommenders?: readonly { readonly name: string }[];
  };
  readonly status?: VerticalStatus;
}

export const verticalPodAutoscalers = defineResource<VerticalPodAutoscaler>(
  "autoscaling.k8s.io/v1",
  "VerticalPodAutoscaler",
  "verticalpodautoscalers",
);

/** The VPA's update mode. `Auto`, the default, is an older name for `Recreate`. */
export function modeOf({ spec }: VerticalPodAutoscaler): Exclude<(typeof UPDATE_MODES)[number], "Auto"> {
  const mode = spec.updatePolicy?.updateMode ?? "Auto";
  return mode === "Auto" ? "Recreate" : mode;
}

export const usesDefaultRecommender = ({ spec }: VerticalPodAutoscaler): boolean =>
  (spec.recommenders?.[0]?.name ?? "default") === "default";

export function policyFor({ spec }: VerticalPodAutoscaler, container: string): ContainerPolicy {
  const named = (name: string): ContainerPolicy | undefined =>
    spec.resourcePolicy?.containerPolicies?.find(({ containerName }) => containerName === name);
  return named(container) ?? named("*") ?? {};
}

export const controlledResourcesOf = ({ mode, controlledResources }: ContainerPolicy): SizedResource[] =>
  SIZED_RESOURCES.filter((name) => mode !== "Off" && (controlledResources?.includes(name) ?? true));

/** Finds an object in the pod's namespace. */
export type FindOwner = (resource: Resource, name: string) => KubeObject | undefined;

/** Whether the target is the pod's topmost controller: its Deployment, not the ReplicaSet between. */
export function isTargeted(
  { spec: { targetRef } }: VerticalPodAutoscaler,
  pod: Pod,
  find: FindOwner,
): boolean {
  const direct = controllerOf(pod);
  const resource = [replicaSets, jobs].find(({ kind }) => kind === direct?.kind);
  const between = direct && resource && find(resource, direct.name);
  const top = (between && controllerOf(between)) ?? direct;
  return top?.kind === targetRef.kind && top.name === targetRef.name;
}

/** The VPA that sets the pod's resources: the oldest of those that target it and are not Off. */
export function controllingVpaOf(
  pod: Pod,
  autoscalers: readonly VerticalPodAutoscaler[],
  find: FindOwner,
): VerticalPodAutoscaler | undefined {
  const ageKey = ({ metadata }: KubeObject): string => `${metadata.creationTimestamp} ${metadata.name}`;
  return autoscalers
    .filter((vpa) => modeOf(vpa) !== "Off" && isTargeted(vpa, pod, find))
    .sort((a, b) => (ageKey(a) < ageKey(b) ? -1 : 1))[0];
}

/**
 * A warning if the VPA and the HPA act on the same resource of one workload; otherwise undefined. `containers`
 * names the workload's containers, where they are known.
 */
export function conflictBetween(
  vpa: VerticalPodAutoscaler,
  { metadata, spec }: HorizontalPodAutoscaler,
  containers: readonly string[] = ["*"],
): string | undefined {
  const { kind, name } = vpa.spec.targetRef;
  if (modeOf(vpa) === "Off" || spec.scaleTargetRef.kind !== kind || spec.scaleTargetRef.name !== name) {
    return undefined;
  }
  const shared = SIZED_RESOURCES.filter((sized) =>
    spec.metrics?.some(({ resource, containerResource }) => {
      const measured = containerResource ? [containerResource.container] : containers;
      return (
        (resource ?? containerResource)?.name === sized &&
        measured.some((container) => controlledResourcesOf(policyFor(vpa, container)).includes(sized))
      );
    }),
  );
  if (shared.length === 0) return undefined;
  return (
    `VerticalPodAutoscaler ${vpa.metadata.name} and HorizontalPodAutoscaler ${metadata.name} both act on ` +
    `the ${shared.join(" and ")} of ${kind}/${name}, and each will undo the other's work; ` +
    "leave that out of controlledResources, or scale on another metric"
  );
}
