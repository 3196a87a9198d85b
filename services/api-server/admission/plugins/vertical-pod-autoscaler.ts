// The vertical autoscaler's admission controller. Upstream, in kubernetes/autoscaler:
// vertical-pod-autoscaler/pkg/admission-controller/resource/pod/patch/resource_updates.go.
import { limitRanges, pods } from "#kube/resources";
import type { Mutable, Pod } from "#kube/types";
import { controllingVpaOf, verticalPodAutoscalers } from "#kube/vertical/autoscaler";
import { sizedResources, sizingsOf } from "#kube/vertical/sizing";
import type { WriteContext } from "../../kinds/kind-rules.ts";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

function applyRecommendation(pod: Mutable<Pod>, context: WriteContext): void {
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

/** Sets a new pod's resources to the recommendation of its VerticalPodAutoscaler. */
export const verticalPodAutoscaler: AdmissionPlugin<ObjectAttributes<Pod>> = {
  name: "VerticalPodAutoscaler",
  // Its webhook is not called a second time.
  handles: (attributes) => isWriteOf(attributes, pods, "CREATE") && attributes.reinvocation !== "running",
  mutate: ({ object, context }) => applyRecommendation(object, context),
};
