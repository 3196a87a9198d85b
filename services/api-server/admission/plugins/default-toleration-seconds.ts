// Upstream: plugin/pkg/admission/defaulttolerationseconds/admission.go.
import { pods } from "#kube/resources";
import { NOT_READY_TAINT, UNREACHABLE_TAINT } from "#kube/taints";
import type { Pod, Toleration } from "#kube/types";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

const TOLERATION_SECONDS = 300;

/** An empty key or effect matches any. */
const coversTaint = ({ key, effect }: Toleration, taintKey: string): boolean =>
  (!key || key === taintKey) && (!effect || effect === "NoExecute");

/** Lets a pod stay for five minutes on a node that is not ready or is unreachable, unless the pod says otherwise. */
export const defaultTolerationSeconds: AdmissionPlugin<ObjectAttributes<Pod>> = {
  name: "DefaultTolerationSeconds",
  handles: (attributes) => isWriteOf(attributes, pods, "CREATE", "UPDATE"),
  mutate({ object: { spec } }) {
    spec.tolerations ??= [];
    for (const key of [NOT_READY_TAINT, UNREACHABLE_TAINT]) {
      if (spec.tolerations.some((toleration) => coversTaint(toleration, key))) continue;
      spec.tolerations.push({
        key,
        operator: "Exists",
        effect: "NoExecute",
        tolerationSeconds: TOLERATION_SECONDS,
      });
    }
  },
};
