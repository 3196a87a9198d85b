// Upstream: `PrepareForCreate` in pkg/registry/core/pod/strategy.go.
import { qosClass } from "#kube/pod-resources";
import { podAffinityTerms } from "#kube/pods";
import type { Mutable, Pod, PodAffinityTerm } from "#kube/types";
import type { WriteContext } from "../kind-rules.ts";

/** Adds to each selector the pod's own values for its `matchLabelKeys` and `mismatchLabelKeys`. */
function expandLabelKeys({ spec, metadata: { labels = {} } }: Mutable<Pod>): void {
  const terms = [
    ...podAffinityTerms(spec),
    ...(spec.topologySpreadConstraints ?? []),
  ] as Mutable<PodAffinityTerm>[];
  for (const { labelSelector, matchLabelKeys = [], mismatchLabelKeys = [] } of terms) {
    for (const [operator, keys] of Object.entries({ In: matchLabelKeys, NotIn: mismatchLabelKeys })) {
      for (const key of keys) {
        if (!labelSelector || !Object.hasOwn(labels, key)) continue;
        (labelSelector.matchExpressions ??= []).push({ key, operator, values: [labels[key] ?? ""] });
      }
    }
  }
}

/** Completes a new pod, and gives it its first status. */
export function prepareNewPod(pod: Mutable<Pod>, context: WriteContext): void {
  expandLabelKeys(pod);
  pod.status = { phase: "Pending", qosClass: qosClass(pod.spec) };
  if (!pod.spec.schedulingGates?.length) return;
  pod.status.conditions = [
    {
      type: "PodScheduled",
      status: "False",
      reason: "SchedulingGated",
      message: "Scheduling is blocked due to non-empty scheduling gates",
      lastTransitionTime: context.now.timestamp,
    },
  ];
}
