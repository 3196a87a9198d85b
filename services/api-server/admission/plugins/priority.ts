// Upstream: plugin/pkg/admission/priority/admission.go.
import { pods, priorityClasses } from "#kube/resources";
import type { Mutable, Pod, PriorityClass } from "#kube/types";
import { forbidden } from "../../errors/api-errors.ts";
import { SYSTEM_PRIORITIES } from "../../kinds/policy/priority-class.ts";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

function priorityClassOf(attributes: ObjectAttributes<Pod>): Partial<PriorityClass> | undefined {
  const { object: pod, context } = attributes;
  const name = pod.spec.priorityClassName;
  if (!name) {
    const defaults = context.list(priorityClasses).filter(({ globalDefault }) => globalDefault);
    return defaults.sort((a, b) => a.value - b.value)[0];
  }
  const value = SYSTEM_PRIORITIES.get(name);
  const found = value === undefined ? context.get(priorityClasses, undefined, name) : { value };
  if (!found) throw refusal(attributes, `no PriorityClass with name ${name} was found`);
  return found;
}

function resolvePriority(attributes: ObjectAttributes<Pod>): void {
  const { spec } = attributes.object;
  const {
    metadata,
    value = 0,
    preemptionPolicy = "PreemptLowerPriority",
  } = priorityClassOf(attributes) ?? {};
  const refuse = (what: string, computed: string | number): Error =>
    refusal(
      attributes,
      `the ${what} must not be provided in pod spec; priority admission controller computed ${computed} from the given PriorityClass name`,
    );
  if ((spec.priority ?? value) !== value) throw refuse(`integer value of priority (${spec.priority})`, value);
  if ((spec.preemptionPolicy ?? preemptionPolicy) !== preemptionPolicy) {
    throw refuse(`string value of PreemptionPolicy (${spec.preemptionPolicy})`, preemptionPolicy);
  }
  if (metadata) spec.priorityClassName = metadata.name;
  spec.priority = value;
  spec.preemptionPolicy = preemptionPolicy;
}

/** Keeps the resolved priority when an update leaves it out, as `kubectl replace` does. */
function keepPriority({ spec }: Mutable<Pod>, old: Pod): void {
  if (old.spec.priority !== undefined) spec.priority ??= old.spec.priority;
  if (old.spec.preemptionPolicy) spec.preemptionPolicy ??= old.spec.preemptionPolicy;
}

function checkSingleDefault({ object, context }: ObjectAttributes<PriorityClass>): void {
  if (!object.globalDefault) return;
  const { name } = object.metadata;
  const other = context
    .list(priorityClasses)
    .find((each) => each.globalDefault && each.metadata.name !== name);
  if (!other) return;
  const why = `PriorityClass ${other.metadata.name} is already marked as default. Only one default can exist`;
  throw forbidden(priorityClasses, name, why);
}

/** Sets a pod's priority from its PriorityClass, and allows only one PriorityClass to be the default. */
export const priority: AdmissionPlugin<ObjectAttributes> = {
  name: "Priority",
  handles: (attributes) =>
    isWriteOf(attributes, pods, "CREATE", "UPDATE") ||
    isWriteOf(attributes, priorityClasses, "CREATE", "UPDATE"),
  mutate(attributes) {
    const { resource, object, oldObject } = attributes;
    if (resource.id === priorityClasses.id) checkSingleDefault(attributes as ObjectAttributes<PriorityClass>);
    else if (oldObject) keepPriority(object as Mutable<Pod>, oldObject as Pod);
    else resolvePriority(attributes as ObjectAttributes<Pod>);
  },
};
