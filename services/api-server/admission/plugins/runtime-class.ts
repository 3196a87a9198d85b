// Upstream: plugin/pkg/admission/runtimeclass/admission.go and pkg/util/tolerations/tolerations.go.
import { sameJson } from "#kube/meta";
import { pods, runtimeClasses } from "#kube/resources";
import type { Pod, RuntimeClass, Scheduling, Toleration } from "#kube/types";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

const OVERHEAD_DIFFERS = "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead";

function runtimeClassOf(attributes: ObjectAttributes<Pod>): RuntimeClass | undefined {
  const name = attributes.object.spec.runtimeClassName;
  if (name === undefined) return undefined;
  const found = attributes.context.get(runtimeClasses, undefined, name);
  if (!found) throw refusal(attributes, `pod rejected: RuntimeClass "${name}" not found`);
  return found;
}

/** Whether `wide` tolerates all that `narrow` does. */
function covers(wide: Toleration, narrow: Toleration): boolean {
  const isExists = wide.operator === "Exists";
  const seconds = ({ tolerationSeconds }: Toleration): number => tolerationSeconds ?? Infinity;
  return (
    (wide.key === narrow.key || (!wide.key && isExists)) &&
    (!wide.effect || wide.effect === narrow.effect) &&
    (wide.effect !== "NoExecute" || seconds(wide) >= seconds(narrow)) &&
    (isExists || (narrow.operator !== "Exists" && wide.value === narrow.value))
  );
}

/** Leaves out each toleration that another covers. Of two that cover each other, the first stays. */
const withoutRedundant = (all: readonly Toleration[]): Toleration[] =>
  all.filter(
    (one, at) =>
      !all.some((other, index) => index !== at && covers(other, one) && (index < at || !covers(one, other))),
  );

function addScheduling(
  attributes: ObjectAttributes<Pod>,
  { nodeSelector = {}, tolerations }: Scheduling,
): void {
  const { spec } = attributes.object;
  for (const [key, value] of Object.entries(nodeSelector)) {
    const own = spec.nodeSelector && Object.hasOwn(spec.nodeSelector, key) ? spec.nodeSelector[key] : value;
    if (own !== value) {
      const why = `conflict: runtimeClass.scheduling.nodeSelector[${key}] = ${value}; pod.spec.nodeSelector[${key}] = ${own}`;
      throw refusal(attributes, why);
    }
    spec.nodeSelector = { ...spec.nodeSelector, [key]: value };
  }
  if (!tolerations) return;
  spec.tolerations = withoutRedundant([...(spec.tolerations ?? []), ...tolerations]).map((each) => ({
    ...each,
  }));
}

/** Gives a new pod the overhead, node selector and tolerations of its RuntimeClass. */
export const runtimeClass: AdmissionPlugin<ObjectAttributes<Pod>> = {
  name: "RuntimeClass",
  handles: (attributes) => isWriteOf(attributes, pods, "CREATE"),
  mutate(attributes) {
    const { overhead, scheduling } = runtimeClassOf(attributes) ?? {};
    if (overhead?.podFixed) attributes.object.spec.overhead ??= { ...overhead.podFixed };
    if (scheduling) addScheduling(attributes, scheduling);
  },
  validate(attributes) {
    const wanted = runtimeClassOf(attributes)?.overhead?.podFixed;
    if (sameJson(attributes.object.spec.overhead, wanted)) return;
    const unasked = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead";
    throw refusal(attributes, wanted ? OVERHEAD_DIFFERS : unasked);
  },
};
