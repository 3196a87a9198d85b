// Upstream: pkg/apis/scheduling/validation/validation.go.
import type { PriorityClass } from "#kube/types";
import { CLUSTER_CRITICAL_PRIORITY, NODE_CRITICAL_PRIORITY } from "#kube/well-known";
import { forbidden } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { count, flag, table, text } from "../printing.ts";
import { immutable, oneOf, type Errors } from "../validation/fields.ts";

export const SYSTEM_PRIORITIES: ReadonlyMap<string, number> = new Map([
  ["system-cluster-critical", CLUSTER_CRITICAL_PRIORITY],
  ["system-node-critical", NODE_CRITICAL_PRIORITY],
]);

const MAX_USER_PRIORITY = 1_000_000_000;

function* checkClass(
  { metadata: { name = "" }, value, preemptionPolicy }: PriorityClass,
  old: PriorityClass | undefined,
): Errors {
  if (old) {
    if (value !== old.value) yield forbidden("value", "may not be changed in an update.");
    yield* immutable("preemptionPolicy", preemptionPolicy, old.preemptionPolicy);
    return;
  }
  if (!name.startsWith("system-")) {
    if (value > MAX_USER_PRIORITY) {
      yield forbidden("value", `maximum allowed value of a user defined priority is ${MAX_USER_PRIORITY}`);
    }
  } else if (SYSTEM_PRIORITIES.get(name) !== value) {
    const rule = "priority class names with 'system-' prefix are reserved for system use only";
    yield forbidden("metadata.name", `${rule}. error: ${name} is not a known system priority class`);
  }
  yield* oneOf("preemptionPolicy", preemptionPolicy, ["PreemptLowerPriority", "Never"]);
}

export const priorityClassRules: KindRules<PriorityClass> = {
  setDefaults(object) {
    object.value ??= 0;
    object.preemptionPolicy ??= "PreemptLowerPriority";
  },
  validate: (object, old) => [...checkClass(object, old)],
  changesGeneration: () => false,
  columns: [
    ...table<PriorityClass>(
      count("Value", ({ value }) => value),
      flag("Global-Default", ({ globalDefault = false }) => globalDefault),
    ),
    text("PreemptionPolicy", ({ preemptionPolicy = "" }) => preemptionPolicy),
  ],
};
