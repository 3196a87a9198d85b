// Upstream: pkg/apis/core/validation/validation.go.
import { sameJson } from "#kube/meta";
import type { ResourceQuota } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { roundUpResources } from "../quantities.ts";
import type { Errors } from "../validation/fields.ts";
import { checkAmount, checkQuotaResourceName } from "../validation/resources.ts";

const OPPOSITE_SCOPES = [
  ["BestEffort", "NotBestEffort"],
  ["Terminating", "NotTerminating"],
];
const FLAG_SCOPES = [...OPPOSITE_SCOPES.flat(), "CrossNamespacePodAffinity"];
const SCOPES = [...FLAG_SCOPES, "PriorityClass", "VolumeAttributesClass"];

const POD_COMPUTE = /^(pods|(requests\.|limits\.)?(cpu|memory))$/;

/** Whether a quota with this scope may limit the resource. Names with a slash are not checked. */
function appliesTo(scope: string, name: string): boolean {
  if (name.includes("/") || !SCOPES.includes(scope)) return true;
  if (scope === "VolumeAttributesClass")
    return name === "persistentvolumeclaims" || name === "requests.storage";
  return scope === "BestEffort" ? name === "pods" : POD_COMPUTE.test(name);
}

function* checkScopeSelector({ scopeSelector, hard = {} }: ResourceQuota["spec"]): Errors {
  const path = "spec.scopeSelector.matchExpressions";
  for (const { scopeName, operator, values } of scopeSelector?.matchExpressions ?? []) {
    if (!SCOPES.includes(scopeName)) yield invalid(`${path}.scopeName`, scopeName, "unsupported scope");
    if (!Object.keys(hard).every((name) => appliesTo(scopeName, name)))
      yield invalid(path, scopeSelector, "unsupported scope applied to resource");
    if (FLAG_SCOPES.includes(scopeName) && operator !== "Exists") {
      const scopes =
        "ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity";
      yield invalid(`${path}.operator`, operator, `must be 'Exists' when scope is any of ${scopes}`);
    }
    if (operator === "In" || operator === "NotIn") {
      if (!values?.length)
        yield required(
          `${path}.values`,
          "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector",
        );
    } else if (!["Exists", "DoesNotExist"].includes(operator)) {
      yield invalid(`${path}.operator`, operator, "not a valid selector operator");
    } else if (values?.length) {
      yield invalid(
        `${path}.values`,
        values,
        "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector",
      );
    }
  }
}

function* checkQuota({ spec }: ResourceQuota, old: ResourceQuota | undefined): Errors {
  for (const [name, quantity] of Object.entries(spec.hard ?? {})) {
    yield* checkQuotaResourceName(`spec.hard[${name}]`, name);
    yield* checkAmount(`spec.hard[${name}]`, name, quantity);
  }
  const scopes: readonly string[] = spec.scopes ?? [];
  if (scopes.some((scope) => !SCOPES.includes(scope)))
    yield invalid("spec.scopes", scopes, "unsupported scope");
  if (!scopes.every((scope) => Object.keys(spec.hard ?? {}).every((name) => appliesTo(scope, name))))
    yield invalid("spec.scopes", scopes, "unsupported scope applied to resource");
  yield* checkScopeSelector(spec);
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
  returnsDeletedObject: true,
  setDefaults: ({ spec }) => roundUpResources(spec.hard),
  validate: (quota, old) => [...checkQuota(quota, old)],
  columns: table(
    text("Request", (quota) => usageText(quota, false)),
    text("Limit", (quota) => usageText(quota, true)),
  ),
};
