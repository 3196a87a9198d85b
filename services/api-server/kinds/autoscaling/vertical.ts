// What the admission controller of the vertical autoscaler does.
import {
  daemonSets,
  deployments,
  horizontalPodAutoscalers,
  limitRanges,
  statefulSets,
} from "#kube/resources";
import type { Deployment, HorizontalPodAutoscaler, KubeObject, Mutable, Pod } from "#kube/types";
import {
  conflictBetween,
  controllingVpaOf,
  SIZED_RESOURCES,
  usesDefaultRecommender,
} from "#kube/vertical/autoscaler";
import {
  verticalPodAutoscalers,
  type ContainerPolicy,
  type VerticalPodAutoscaler,
} from "#kube/vertical/autoscaler";
import { amountOf, sizedResources, sizingsOf } from "#kube/vertical/sizing";
import { invalid, type FieldError } from "../../errors/field-errors.ts";
import type { WriteContext } from "../kind-rules.ts";
import { noEffect } from "../no-effect.ts";

export function applyRecommendation(pod: Mutable<Pod>, context: WriteContext): void {
  const { namespace } = pod.metadata;
  const autoscalers = context.list(verticalPodAutoscalers, namespace);
  const vpa = controllingVpaOf(pod, autoscalers, (resource, name) => context.get(resource, namespace, name));
  const sizings = vpa ? sizingsOf(vpa, pod, context.list(limitRanges, namespace)) : [];
  if (sizings.length === 0) return;
  for (const container of pod.spec.containers) {
    Object.assign(container, { resources: sizedResources(container, sizings) });
  }
  const changed = sizings.map(({ container, resource }) => `${resource} of ${container}`).join(", ");
  (pod.metadata.annotations ??= {}).vpaUpdates = `Pod resources updated by ${vpa?.metadata.name}: ${changed}`;
}

export function conflictWarnings(
  vpas: readonly VerticalPodAutoscaler[],
  hpas: readonly HorizontalPodAutoscaler[],
  context: WriteContext,
): string[] {
  return vpas.flatMap((vpa) => {
    const { kind, name } = vpa.spec.targetRef;
    const resource = [deployments, statefulSets, daemonSets].find((each) => each.kind === kind);
    const target =
      resource && (context.get<KubeObject>(resource, vpa.metadata.namespace, name) as Deployment | undefined);
    const containers = target?.spec.template.spec?.containers.map((container) => container.name);
    return hpas.flatMap((hpa) => conflictBetween(vpa, hpa, containers) ?? []);
  });
}

export function verticalWarnings(vpa: VerticalPodAutoscaler, context: WriteContext): string[] {
  return [
    ...(usesDefaultRecommender(vpa)
      ? []
      : [
          noEffect("spec.recommenders", "only the default recommender runs, and it leaves this object alone"),
        ]),
    ...conflictWarnings([vpa], context.list(horizontalPodAutoscalers, vpa.metadata.namespace), context),
  ];
}

function* checkPolicy(path: string, { minAllowed, maxAllowed }: ContainerPolicy): Iterable<FieldError> {
  for (const resource of SIZED_RESOURCES) {
    const least = amountOf(resource, minAllowed?.[resource]) ?? 0;
    if ((amountOf(resource, maxAllowed?.[resource]) ?? least) >= least) continue;
    yield invalid(
      `${path}.maxAllowed[${resource}]`,
      maxAllowed?.[resource],
      "must not be lower than minAllowed",
    );
  }
}

/** What the schema cannot say. Call it only on an object that the schema accepts. */
export const checkVerticalSpec = ({ spec }: VerticalPodAutoscaler): FieldError[] =>
  (spec.resourcePolicy?.containerPolicies ?? []).flatMap((policy, index) => [
    ...checkPolicy(`spec.resourcePolicy.containerPolicies[${index}]`, policy),
  ]);
