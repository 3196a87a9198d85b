// Reports in a ValidatingAdmissionPolicy's status what its expressions get wrong about the kinds that it matches.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/policy/validating/typechecking.go.
import type { ComponentDeps } from "#base/component-deps";
import { Mailbox } from "#component/mailbox";
import { validatingAdmissionPolicies } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import type { ExpressionWarning, KubeObject, ValidatingAdmissionPolicy } from "#kube/types";
import { DYN, type CelEngine, type CelType } from "../../cel-engine.ts";
import type { Struct } from "../../codec/struct.ts";
import { compilePolicy } from "../../kinds/admissionregistration/expressions.ts";
import type { ApiResource } from "../../registry/registry.ts";
import type { DynamicAdmissionDeps } from "./deps.ts";
import { typeText } from "./webhook-response.ts";

const MAX_CHECKED_KINDS = 10;

const SCALARS = new Map([
  ["string", "string"],
  ["boolean", "bool"],
  ["int32", "int"],
  ["int64", "int"],
  ["double", "double"],
]);

function typeOfStruct(cel: CelEngine, { fields, openSchema }: Struct): CelType {
  return {
    name: "object",
    field(name) {
      const field = fields.get(name.replace(/^__(\w+)__$/, "$1"));
      if (!field) return openSchema && cel.typeOfSchema(openSchema, false).field?.(name);
      const element = field.struct
        ? typeOfStruct(cel, field.struct)
        : { name: SCALARS.get(field.type) ?? DYN.name };
      return field.shape ? { name: field.shape, element } : element;
    },
  };
}

/** Only the kinds that a rule names outright are checked, and none that a wildcard matches. */
function warningsOf(
  cel: CelEngine,
  { spec }: ValidatingAdmissionPolicy,
  served: readonly ApiResource[],
): ExpressionWarning[] {
  const isNamed = ({ group, version, plural }: ApiResource): unknown =>
    spec.matchConstraints?.resourceRules?.some(
      (rule) =>
        rule.apiGroups?.includes(group) &&
        rule.apiVersions?.includes(version) &&
        rule.resources?.includes(plural),
    );
  const checks = served
    .filter(isNamed)
    .slice(0, MAX_CHECKED_KINDS)
    .map((resource) => ({
      resource,
      ...compilePolicy(cel, spec, resource.struct && typeOfStruct(cel, resource.struct)),
    }));
  const FIELDS = { expression: "validations", messageExpression: "messages" } as const;
  return (spec.validations ?? []).flatMap((_validation, index) =>
    Object.entries(FIELDS).flatMap(([field, list]) => {
      const problems = checks.flatMap((check) => {
        const compiled = check[list][index]?.compiled;
        if (!compiled || !("error" in compiled)) return [];
        return [
          `${typeText({ ...check.resource })}: ${compiled.error.replace("compilation failed: ", "")}\n`,
        ];
      });
      return problems.length > 0
        ? [{ fieldRef: `spec.validations[${index}].${field}`, warning: problems.join("\n") }]
        : [];
    }),
  );
}

export function typeCheckPolicies(
  { cache, registry }: Pick<DynamicAdmissionDeps, "cache" | "registry">,
  updateStatus: (object: KubeObject) => Promise<unknown>,
  deps: ComponentDeps & { readonly loadCel: () => CelEngine },
): void {
  const policies = cache.collection(validatingAdmissionPolicies.id).objects;
  async function handle(name: string): Promise<undefined> {
    const policy = policies.get(name) as ValidatingAdmissionPolicy | undefined;
    if (!policy || policy.status.observedGeneration === policy.metadata.generation) return;
    const typeChecking = {
      expressionWarnings: unlessEmpty(warningsOf(deps.loadCel(), policy, registry.resources)),
    };
    const checked = { ...policy, status: { observedGeneration: policy.metadata.generation, typeChecking } };
    await updateStatus(checked);
  }
  let mailbox: Mailbox | undefined;
  policies.onChange(({ key }) =>
    (mailbox ??= new Mailbox({ name: "admission-policy-status", handle }, deps)).add(key),
  );
}
