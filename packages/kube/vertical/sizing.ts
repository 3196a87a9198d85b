// Turns a VPA's recommendation into a container's requests and limits.
// Upstream: capping.go and limit_and_request_scaling.go in vertical-pod-autoscaler/pkg/utils/vpa.
import { fromMillis, fromUnits, toMillis, toUnits } from "../quantity.ts";
import type { Container, LimitRange, Pod, ResourceRequirements } from "../types.ts";
import {
  controlledResourcesOf,
  policyFor,
  type ContainerPolicy,
  type ContainerRecommendation,
} from "./autoscaler.ts";
import type { SizedResource, VerticalPodAutoscaler } from "./autoscaler.ts";

/** Converts a quantity to millicores for CPU, or to bytes for memory. */
export const amountOf = (
  resource: SizedResource,
  quantity: string | number | undefined,
): number | undefined =>
  quantity === undefined ? undefined : (resource === "cpu" ? toMillis : toUnits)(String(quantity));

export const quantityOf = (resource: SizedResource, amount: number): string =>
  resource === "cpu" ? fromMillis(amount) : fromUnits(amount);

export const clampToPolicy = (resource: SizedResource, amount: number, policy: ContainerPolicy): number =>
  Math.min(
    Math.max(amount, amountOf(resource, policy.minAllowed?.[resource]) ?? 0),
    amountOf(resource, policy.maxAllowed?.[resource]) ?? Infinity,
  );

/** The current request and the recommended amounts for one resource of one container. */
export interface Sizing {
  readonly container: string;
  readonly resource: SizedResource;
  readonly request: number | undefined;
  readonly target: number;
  readonly lowerBound: number;
  readonly upperBound: number;
  /** The limit that goes with the target. Absent if the limit stays as it is. */
  readonly newLimit?: number;
}

function sizingOf(
  { name, resources }: Container,
  resource: SizedResource,
  recommendation: ContainerRecommendation,
  policy: ContainerPolicy,
  limitRanges: readonly LimitRange[],
): Sizing[] {
  const recommended = amountOf(resource, recommendation.target[resource]);
  if (recommended === undefined) return [];
  const request = amountOf(resource, resources?.requests?.[resource]);
  const limit = amountOf(resource, resources?.limits?.[resource]);
  const keepsLimit = policy.controlledValues === "RequestsOnly" || !limit;
  const limitOver = (amount: number): number => Math.floor((amount * (limit ?? 0)) / (request || limit || 1));

  const ranges = limitRanges
    .flatMap(({ spec }) => spec.limits ?? [])
    .filter(({ type }) => type === "Container");
  const least = Math.max(0, ...ranges.map(({ min }) => amountOf(resource, min?.[resource]) ?? 0));
  const largestLimit = Math.min(...ranges.map(({ max }) => amountOf(resource, max?.[resource]) ?? Infinity));
  const most = keepsLimit ? limit || Infinity : Math.floor((largestLimit * (request || limit)) / limit);
  const capped = (amount: number): number =>
    Math.min(Math.max(clampToPolicy(resource, amount, policy), least), most);

  const target = capped(recommended);
  const lowerBound = capped(amountOf(resource, recommendation.lowerBound?.[resource]) ?? 0);
  const upperBound = capped(amountOf(resource, recommendation.upperBound?.[resource]) ?? Infinity);
  const newLimit = keepsLimit ? undefined : limitOver(target);
  return [{ container: name, resource, request, target, lowerBound, upperBound, newLimit }];
}

/**
 * Applies the VPA's recommendation to each container of a pod. A limit keeps its ratio to the request, and both
 * stay within the policy and the namespace's LimitRanges.
 */
export function sizingsOf(
  vpa: VerticalPodAutoscaler,
  { spec }: Pod,
  limitRanges: readonly LimitRange[],
): Sizing[] {
  // Skip a pod with pod-level resources: its containers could outgrow them, which would make it invalid.
  if (spec.resources?.requests ?? spec.resources?.limits) return [];
  return spec.containers.flatMap((container) => {
    const policy = policyFor(vpa, container.name);
    const recommendation = vpa.status?.recommendation?.containerRecommendations?.find(
      ({ containerName }) => containerName === container.name,
    );
    if (!recommendation) return [];
    return controlledResourcesOf(policy).flatMap((name) =>
      sizingOf(container, name, recommendation, policy, limitRanges),
    );
  });
}

export function sizedResources(
  { name, resources = {} }: Container,
  sizings: readonly Sizing[],
): ResourceRequirements {
  return sizings
    .filter(({ container }) => container === name)
    .reduce(
      (sized, { resource, target, newLimit }) => ({
        ...sized,
        requests: { ...sized.requests, [resource]: quantityOf(resource, target) },
        ...(newLimit && { limits: { ...sized.limits, [resource]: quantityOf(resource, newLimit) } }),
      }),
      resources,
    );
}
