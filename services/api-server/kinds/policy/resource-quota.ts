import { sameJson } from "#kube/meta";
import type { ResourceQuota } from "#kube/types";
import type { Errors } from "../checks/fields.ts";
import { checkAmount, checkQuotaResourceName } from "../checks/resources.ts";
import { invalid } from "../field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { roundUpResources } from "../quantities.ts";

const OPPOSITE_SCOPES = [
  ["BestEffort", "NotBestEffort"],
  ["Terminating", "NotTerminating"],
];
const SCOPES = [
  ...OPPOSITE_SCOPES.flat(),
  "PriorityClass",
  "CrossNamespacePodAffinity",
  "VolumeAttributesClass",
];

function* checkQuota({ spec }: ResourceQuota, old: ResourceQuota | undefined): Errors {
  for (const [name, quantity] of Object.entries(spec.hard ?? {})) {
    yield* checkQuotaResourceName(`spec.hard[${name}]`, name);
    yield* checkAmount(`spec.hard[${name}]`, name, quantity);
  }
  const scopes: readonly string[] = spec.scopes ?? [];
  if (scopes.some((scope) => !SCOPES.includes(scope)))
    yield invalid("spec.scopes", scopes, "unsupported scope");
  if (OPPOSITE_SCOPES.some((pair) => pair.every((scope) => scopes.includes(scope)))) {
    yield invalid("spec.scopes", scopes, "conflicting scopes");
  }
  if (old && !sameJson(scopes.toSorted(), old.spec.scopes?.toSorted() ?? [])) {
    yield invalid("spec.scopes", spec.scopes, "field is immutable");
  }
}

const usageText = ({ status: { hard = {}, used = {} } }: ResourceQuota, ofLimits: boolean): string =>
  Object.keys(hard)
    .filter((name) => name.startsWith("limits.") === ofLimits)
    .sort()
    .map((name) => `${name}: ${used[name] ?? "0"}/${hard[name]}`)
    .join(", ");

export const resourceQuotaRules: KindRules<ResourceQuota> = {
  setDefaults: ({ spec }) => roundUpResources(spec.hard),
  validate: (quota, old) => [...checkQuota(quota, old)],
  columns: table(
    text("Request", (quota) => usageText(quota, false)),
    text("Limit", (quota) => usageText(quota, true)),
  ),
};
