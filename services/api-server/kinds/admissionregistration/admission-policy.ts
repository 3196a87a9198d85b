// ValidatingAdmissionPolicy and its binding.
// Upstream: pkg/apis/admissionregistration/v1/defaults.go and pkg/apis/admissionregistration/validation/validation.go.
import type {
  MatchResources,
  Mutable,
  NamedRuleWithOperations,
  ParamKind,
  ParamRef,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
  ValidatingAdmissionPolicySpec,
  Validation,
} from "#kube/types";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { count, selectorText, table, text, UNSET } from "../printing.ts";
import {
  each,
  formatted,
  oneOf,
  requiredFormat,
  requiredOneOf,
  unique,
  type Errors,
} from "../validation/fields.ts";
import {
  dns1035Label,
  dnsSubdomain,
  pathSegmentName,
  qualifiedName,
  type Format,
} from "../validation/formats.ts";
import { checkSelector } from "../validation/labels.ts";
import { compilePolicy, type CompiledPolicy } from "./expressions.ts";
import {
  checkExpression,
  checkMatchConditions,
  checkRule,
  FAILURE_POLICIES,
  MATCH_POLICIES,
} from "./shared.ts";

const MAX_AUDIT_ANNOTATIONS = 20;
const NOT_SPECIFIED = "expression is not specified";

const objectName: Format = (name) => pathSegmentName(name, false);

function setMatchDefaults(match: Mutable<MatchResources> | undefined): void {
  if (!match) return;
  match.matchPolicy ??= "Equivalent";
  match.namespaceSelector ??= {};
  match.objectSelector ??= {};
  for (const rule of [...(match.resourceRules ?? []), ...(match.excludeResourceRules ?? [])])
    rule.scope ??= "*";
}

function* checkNamedRule(path: string, rule: NamedRuleWithOperations): Errors {
  const names = new Set<string>();
  yield* each(`${path}.resourceNames`, rule.resourceNames, (at, name) => [
    ...formatted(at, name, objectName),
    ...unique(at, name, names),
  ]);
  yield* checkRule(path, rule);
}

function* checkMatchResources(path: string, match: MatchResources = {}): Errors {
  yield* oneOf(`${path}.matchPolicy`, match.matchPolicy, MATCH_POLICIES);
  yield* checkSelector(`${path}.namespaceSelector`, match.namespaceSelector);
  yield* checkSelector(`${path}.labelSelector`, match.objectSelector);
  yield* each(`${path}.resourceRules`, match.resourceRules, checkNamedRule);
  yield* each(`${path}.excludeResourceRules`, match.excludeResourceRules, checkNamedRule);
}

function* checkParamKind(path: string, { apiVersion, kind }: ParamKind): Errors {
  const [version = "", group, ...more] = (apiVersion ?? "").split("/").reverse();
  const at = `${path}.apiVersion`;
  if (!apiVersion) yield required(at);
  else if (more.length > 0) yield invalid(at, apiVersion, `unexpected GroupVersion string: ${apiVersion}`);
  else yield* [...formatted(at, group || undefined, dnsSubdomain), ...formatted(at, version, dns1035Label)];
  yield* requiredFormat(`${path}.kind`, kind, (name) =>
    dns1035Label(name.toLowerCase()).map((why) => `may have mixed case, but should otherwise match: ${why}`),
  );
}

function* checkValidation(
  path: string,
  validation: Validation,
  index: number,
  compiled: CompiledPolicy,
): Errors {
  const { message, messageExpression, reason } = validation;
  yield* checkExpression(`${path}.expression`, compiled.validations[index], NOT_SPECIFIED);
  if (messageExpression) yield* checkExpression(`${path}.messageExpression`, compiled.messages[index]);
  if (message && !message.trim()) yield invalid(`${path}.message`, message, "must be non-empty if specified");
  else if (/[\r\n]/.test(message?.trim() ?? ""))
    yield invalid(`${path}.message`, message, "must not contain line breaks");
  yield* oneOf(`${path}.reason`, reason, ["Forbidden", "Invalid", "RequestEntityTooLarge"]);
}

function* checkPolicy(name: string, spec: ValidatingAdmissionPolicySpec, compiled: CompiledPolicy): Errors {
  const { paramKind, matchConstraints, variables = [], validations = [], auditAnnotations = [] } = spec;
  yield* oneOf("spec.failurePolicy", spec.failurePolicy, FAILURE_POLICIES);
  if (paramKind) yield* checkParamKind("spec.paramKind", paramKind);
  yield* checkMatchResources("spec.matchConstraints", matchConstraints);
  if (!matchConstraints?.resourceRules)
    yield required(`spec.matchConstraints${matchConstraints ? ".resourceRules" : ""}`);
  yield* checkMatchConditions("spec.matchConditions", spec.matchConditions, compiled.matchConditions);

  const variableNames = new Set<string>();
  for (const [index, variable] of variables.entries()) {
    const at = `spec.variables[${index}]`;
    if (!variable.name) yield required(`${at}.name`, "name is not specified");
    else if (!/^[a-z_]\w*$/i.test(variable.name))
      yield invalid(`${at}.name`, variable.name, "must be a valid CEL identifier");
    yield* unique(`${at}.name`, variable.name, variableNames);
    yield* checkExpression(`${at}.expression`, compiled.variables[index], NOT_SPECIFIED);
  }
  if (validations.length + auditAnnotations.length === 0) {
    const why = "validations or auditAnnotations must contain at least one item";
    yield* [required("spec.validations", why), required("spec.auditAnnotations", why)];
  }
  for (const [index, validation] of validations.entries()) {
    yield* checkValidation(`spec.validations[${index}]`, validation, index, compiled);
  }
  if (auditAnnotations.length > MAX_AUDIT_ANNOTATIONS) {
    yield invalid(
      "spec.auditAnnotations",
      auditAnnotations,
      `must not have more than ${MAX_AUDIT_ANNOTATIONS} auditAnnotations`,
    );
  }
  const keys = new Set<string>();
  for (const [index, { key }] of auditAnnotations.entries()) {
    const at = `spec.auditAnnotations[${index}]`;
    yield* formatted(`${at}.key`, `${name}/${key ?? ""}`, qualifiedName);
    yield* checkExpression(
      `${at}.valueExpression`,
      compiled.auditAnnotations[index],
      "valueExpression is not specified",
    );
    yield* unique(`${at}.key`, key, keys);
  }
}

export const admissionPolicyRules: KindRules<ValidatingAdmissionPolicy> = {
  requiresResourceVersion: true,
  setDefaults({ spec }) {
    spec.failurePolicy ??= "Fail";
    setMatchDefaults(spec.matchConstraints);
  },
  validate(policy, old, context) {
    if (old && !specChanged(policy, old)) return [];
    return [...checkPolicy(policy.metadata.name, policy.spec, compilePolicy(context.loadCel(), policy.spec))];
  },
  changesGeneration: specChanged,
  columns: table(
    count("Validations", ({ spec }) => spec.validations?.length),
    text("ParamKind", ({ spec: { paramKind } }) =>
      paramKind ? `${paramKind.apiVersion}/${paramKind.kind}` : UNSET,
    ),
  ),
};

function* checkParamRef(path: string, { name, selector, parameterNotFoundAction }: ParamRef): Errors {
  yield* formatted(`${path}.name`, name, objectName);
  if (name && selector) yield forbidden(`${path}.name`, "name and selector are mutually exclusive");
  yield* checkSelector(`${path}.selector`, selector);
  if (name && selector) yield forbidden(`${path}.selector`, "name and selector are mutually exclusive");
  if (!name && !selector) yield required(path, "one of name or selector must be specified");
  yield* requiredOneOf(`${path}.parameterNotFoundAction`, parameterNotFoundAction, ["Deny", "Allow"]);
}

function* checkBinding({ spec }: ValidatingAdmissionPolicyBinding): Errors {
  const { policyName, paramRef, matchResources, validationActions = [] } = spec;
  yield* requiredFormat("spec.policyName", policyName, dnsSubdomain);
  if (paramRef) yield* checkParamRef("spec.paramRef", paramRef);
  yield* checkMatchResources("spec.matchResources", matchResources);
  const [path, seen] = ["spec.validationActions", new Set<string>()];
  yield* each(path, validationActions, (at, action) => [
    ...oneOf(at, action, ["Audit", "Deny", "Warn"]),
    ...unique(at, action, seen),
  ]);
  if (seen.has("Deny") && seen.has("Warn")) {
    const why =
      "must not contain both Deny and Warn (repeating the same validation failure information in the API response and headers serves no purpose)";
    yield invalid(path, validationActions, why);
  }
  if (validationActions.length === 0) yield required(path, "at least one validation action is required");
}

function paramRefText({ spec: { paramRef } }: ValidatingAdmissionPolicyBinding): string {
  if (!paramRef) return UNSET;
  return paramRef.name ? `${paramRef.namespace ?? "*"}/${paramRef.name}` : selectorText(paramRef.selector);
}

export const policyBindingRules: KindRules<ValidatingAdmissionPolicyBinding> = {
  requiresResourceVersion: true,
  setDefaults: ({ spec }) => setMatchDefaults(spec.matchResources),
  validate: (binding, old) => (old && !specChanged(binding, old) ? [] : [...checkBinding(binding)]),
  changesGeneration: specChanged,
  columns: table(
    text("PolicyName", ({ spec }) => spec.policyName ?? ""),
    text("ParamRef", paramRefText),
  ),
};
