import { priorityClasses } from "#kube/resources";
import type { PriorityClass } from "#kube/types";
import { immutable, oneOf, type Errors } from "../validation/fields.ts";
import { forbidden } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { SYSTEM_PRIORITIES } from "../pods/prepare.ts";
import { count, flag, table, text } from "../printing.ts";
import { refusal } from "../refusal.ts";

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
  prepare(object, _old, context) {
    if (!object.globalDefault) return;
    const rival = context
      .list(priorityClasses)
      .find((c) => c.globalDefault && c.metadata.name !== object.metadata.name);
    if (!rival) return;
    const why = `PriorityClass ${rival.metadata.name} is already marked as default. Only one default can exist`;
    throw refusal(priorityClasses, object, why);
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
