// Validation that webhooks and admission policies share.
// Upstream: pkg/apis/admissionregistration/validation/validation.go.
import type { MatchCondition, RuleWithOperations } from "#kube/types";
import { invalid, required, tooMany } from "../../errors/field-errors.ts";
import { each, oneOf, present, requiredFormat, unique, type Errors } from "../validation/fields.ts";
import { qualifiedName } from "../validation/formats.ts";
import type { Expression } from "./expressions.ts";

export const FAILURE_POLICIES = ["Fail", "Ignore"];
export const MATCH_POLICIES = ["Equivalent", "Exact"];

const MAX_MATCH_CONDITIONS = 64;

function* checkList(path: string, values: readonly string[] = [], what: string): Errors {
  if (values.length === 0) yield required(path);
  if (values.length > 1 && values.includes("*")) {
    yield invalid(path, values, `if '*' is present, must not specify other ${what}`);
  }
}

function* checkResources(path: string, resources: readonly string[] = []): Errors {
  if (resources.length === 0) yield required(path);
  for (const [index, entry] of resources.entries()) {
    const at = `${path}[${index}]`;
    const [resource, subresource] = entry.split(/\/(.*)/s);
    yield* present(at, entry);
    if (subresource === undefined) continue;
    for (const wider of [`${resource}/*`, `*/${subresource}`]) {
      if (!resources.slice(0, index).includes(wider)) continue;
      yield invalid(at, entry, `if '${wider}' is present, must not specify ${entry}`);
    }
  }
  if (resources.length > 1 && resources.includes("*/*")) {
    yield invalid(path, resources, "if '*/*' is present, must not specify other resources");
  }
  // Kubernetes looks only at the last resource that has no subresource, so it accepts `[pods, *]`.
  const last = resources.findLast((entry) => entry && !entry.includes("/"));
  if (resources.includes("*") && last !== "*") {
    yield invalid(
      path,
      resources,
      "if '*' is present, must not specify other resources without subresources",
    );
  }
}

export function* checkRule(path: string, rule: RuleWithOperations): Errors {
  yield* checkList(`${path}.operations`, rule.operations, "operations");
  yield* each(`${path}.operations`, rule.operations, (at, operation) =>
    oneOf(at, operation, ["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]),
  );
  yield* checkList(`${path}.apiGroups`, rule.apiGroups, "API groups");
  yield* checkList(`${path}.apiVersions`, rule.apiVersions, "API versions");
  yield* each(`${path}.apiVersions`, rule.apiVersions, (at, version) => present(at, version));
  yield* checkResources(`${path}.resources`, rule.resources);
  yield* oneOf(`${path}.scope`, rule.scope, ["*", "Cluster", "Namespaced"]);
}

export function* checkExpression(path: string, expression: Expression | undefined, ifMissing = ""): Errors {
  const source = expression?.source.trim();
  if (!expression || !source) yield required(path, ifMissing);
  else if ("error" in expression.compiled) yield invalid(path, source, expression.compiled.error);
}

export function* checkMatchConditions(
  path: string,
  conditions: readonly MatchCondition[] = [],
  expressions: readonly Expression[],
): Errors {
  if (conditions.length > MAX_MATCH_CONDITIONS) yield tooMany(path, conditions.length, MAX_MATCH_CONDITIONS);
  const names = new Set<string>();
  for (const [index, { name }] of conditions.entries()) {
    yield* checkExpression(`${path}[${index}].expression`, expressions[index]);
    yield* requiredFormat(`${path}[${index}].name`, name, qualifiedName);
    yield* unique(`${path}[${index}].name`, name, names);
  }
}
