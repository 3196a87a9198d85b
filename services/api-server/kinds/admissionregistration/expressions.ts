// The variables and result types of the expressions in webhooks and admission policies.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/cel/compile.go.
import type { MatchCondition, ValidatingAdmissionPolicySpec } from "#kube/types";
import { DYN, objectWith, type CelCompilation, type CelEngine, type CelType } from "../../cel-engine.ts";

const STRING = { name: "string" };
const STRINGS = { name: "list", element: STRING };
const STRING_MAP = { name: "map", element: STRING };
const TIMESTAMP = { name: "google.protobuf.Timestamp" };

const strings = (...names: string[]): Record<string, CelType> =>
  Object.fromEntries(names.map((name) => [name, STRING]));

const KIND = objectWith(strings("group", "version", "kind"));
const RESOURCE = objectWith(strings("group", "version", "resource"));

const REQUEST = objectWith({
  ...strings("subResource", "requestSubResource", "name", "namespace", "operation"),
  kind: KIND,
  requestKind: KIND,
  resource: RESOURCE,
  requestResource: RESOURCE,
  userInfo: objectWith({
    ...strings("username", "uid"),
    groups: STRINGS,
    extra: { name: "map", element: STRINGS },
  }),
  dryRun: { name: "bool" },
  options: DYN,
});

const NAMESPACE = objectWith({
  metadata: objectWith({
    ...strings("name", "generateName", "namespace", "UID", "resourceVersion"),
    labels: STRING_MAP,
    annotations: STRING_MAP,
    creationTimestamp: TIMESTAMP,
    deletionTimestamp: TIMESTAMP,
    deletionGracePeriodSeconds: { name: "int" },
    generation: { name: "int" },
    finalizers: STRINGS,
  }),
  spec: objectWith({ finalizers: STRINGS }),
  status: objectWith({ phase: STRING, conditions: { name: "list", element: DYN } }),
});

const COMMON_VARIABLES = { object: DYN, oldObject: DYN, request: REQUEST, namespaceObject: NAMESPACE };

const AUTHORIZER_VARIABLES = {
  authorizer: { name: "kubernetes.authorization.Authorizer" },
  "authorizer.requestResource": { name: "kubernetes.authorization.ResourceCheck" },
};

export interface Expression {
  readonly source: string;
  readonly compiled: CelCompilation;
}

/** `results` lists the types that the expression may have. Any will do if it is empty. */
function compile(
  cel: CelEngine,
  source: string,
  variables: Record<string, CelType>,
  ...results: string[]
): Expression {
  const compiled = cel.compile(source, variables);
  if ("error" in compiled) return { source, compiled: { error: `compilation failed: ${compiled.error}` } };
  const { name } = compiled.resultType;
  if (results.length === 0 || name === "dyn" || results.includes(name)) return { source, compiled };
  const wanted = results.length > 1 ? `one of [${results.join(" ")}]` : results.join("");
  return { source, compiled: { error: `must evaluate to ${wanted} but got ${name}` } };
}

export const compileWebhookConditions = (
  cel: CelEngine,
  conditions: readonly MatchCondition[],
): Expression[] =>
  conditions.map(({ expression }) =>
    compile(cel, expression ?? "", { ...COMMON_VARIABLES, ...AUTHORIZER_VARIABLES }, "bool"),
  );

/** A policy's expressions. Each list is in the order of the spec. */
export interface CompiledPolicy {
  readonly variables: readonly Expression[];
  readonly matchConditions: readonly Expression[];
  readonly validations: readonly Expression[];
  readonly messages: readonly (Expression | undefined)[];
  readonly auditAnnotations: readonly Expression[];
}

/** `objectType` is given only to check the policy against one of the kinds that it matches. */
export function compilePolicy(
  cel: CelEngine,
  spec: ValidatingAdmissionPolicySpec,
  objectType = DYN,
): CompiledPolicy {
  const variableTypes = new Map<string, CelType>();
  const forMessages = {
    ...COMMON_VARIABLES,
    object: objectType,
    oldObject: objectType,
    ...(spec.paramKind && { params: DYN }),
    ...(spec.variables && {
      variables: { name: "object", field: (name: string) => variableTypes.get(name) },
    }),
  };
  const all = { ...forMessages, ...AUTHORIZER_VARIABLES };
  // A variable can read only those before it, so there are no cycles.
  const variables = (spec.variables ?? []).map(({ name, expression }) => {
    const variable = compile(cel, expression ?? "", all);
    variableTypes.set(name, "error" in variable.compiled ? DYN : variable.compiled.resultType);
    return variable;
  });
  const { matchConditions = [], validations = [], auditAnnotations = [] } = spec;
  return {
    variables,
    matchConditions: matchConditions.map(({ expression }) => compile(cel, expression ?? "", all, "bool")),
    validations: validations.map(({ expression }) => compile(cel, expression ?? "", all, "bool")),
    messages: validations.map(({ messageExpression }) =>
      messageExpression ? compile(cel, messageExpression, forMessages, "string") : undefined,
    ),
    auditAnnotations: auditAnnotations.map(({ valueExpression }) =>
      compile(cel, valueExpression ?? "", all, "string", "null_type"),
    ),
  };
}
