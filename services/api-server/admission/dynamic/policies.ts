// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/policy/validating/dispatcher.go.
import { ApiError } from "#kube/api-error";
import { validatingAdmissionPolicies, validatingAdmissionPolicyBindings } from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import type {
  KubeObject,
  ParamRef,
  ValidatingAdmissionPolicy,
  ValidatingAdmissionPolicyBinding,
} from "#kube/types";
import { compilePolicy, type CompiledPolicy } from "../../kinds/admissionregistration/expressions.ts";
import { inServedForm, inVersionOf, storedFormOf, type ApiResource } from "../../registry/registry.ts";
import { logAudit } from "../audit.ts";
import { refusal, type AdmissionAttributes, type AdmissionPlugin } from "../plugin.ts";
import { sortedByName, type DynamicAdmissionDeps } from "./deps.ts";
import { RequestScope } from "./evaluation.ts";
import { matchRequest } from "./matching.ts";
import { evaluatePolicy, type PolicyFailure, type PolicyResult } from "./policy-evaluation.ts";
import { isExemptAtStartUp } from "./start-up.ts";
import { typeText } from "./webhook-response.ts";

const STATUS_CODES = new Map([
  ["Forbidden", 403],
  ["Unauthorized", 401],
  ["RequestEntityTooLarge", 413],
]);

/** A policy and one of its bindings, which both match a request. */
interface Match {
  readonly policy: ValidatingAdmissionPolicy;
  readonly binding: ValidatingAdmissionPolicyBinding;
  readonly version: ApiResource;
}

const describe = ({ policy, binding }: Match): string =>
  `ValidatingAdmissionPolicy '${policy.metadata.name}' with binding '${binding.metadata.name}'`;

function denial(
  attributes: AdmissionAttributes,
  by: string,
  { message, reason = "Invalid" }: PolicyFailure,
): ApiError {
  const why = `${by} denied request: ${message}`;
  const { message: text, details } = refusal(attributes, why, { message: why });
  return new ApiError(STATUS_CODES.get(reason) ?? 422, reason, text, details);
}

/** Returns the objects that a binding's `paramRef` selects, or why it is wrong. */
function selectParams(
  ref: ParamRef,
  resource: ApiResource,
  attributes: AdmissionAttributes,
): KubeObject[] | string {
  const { name, selector, parameterNotFoundAction } = ref;
  const namespace = resource.namespaced ? (ref.namespace ?? attributes.namespace) : undefined;
  if (namespace === "")
    return "cannot use namespaced paramRef in policy binding that matches cluster-scoped resources";
  if (ref.namespace && !resource.namespaced)
    return "paramRef.namespace must not be provided for a cluster-scoped `paramKind`";
  const { context } = attributes;
  const stored = storedFormOf(resource);
  const found = name
    ? [context.get(stored, namespace, name) ?? []].flat()
    : context.list(stored, namespace).filter(({ metadata }) => matchesSelector(selector, metadata.labels));
  if (found.length > 0 || parameterNotFoundAction === "Allow") return found;
  return "no params found for policy binding with `Deny` parameterNotFoundAction";
}

class PolicyPlugin implements AdmissionPlugin {
  readonly name = "ValidatingAdmissionPolicy";
  private readonly bindings: () => readonly ValidatingAdmissionPolicyBinding[];
  private readonly compiled = new WeakMap<object, CompiledPolicy>();

  constructor(private readonly deps: DynamicAdmissionDeps) {
    this.bindings = sortedByName(deps.cache.collection(validatingAdmissionPolicyBindings.id));
  }

  handles(attributes: AdmissionAttributes): boolean {
    return this.bindings().length > 0 && !this.matching(attributes).next().done;
  }

  async validate(attributes: AdmissionAttributes): Promise<void> {
    const scopes = new Map<ApiResource, RequestScope>();
    const denials: ApiError[] = [];
    // A denial does not end the loop, since the other bindings still warn and audit.
    for (const match of this.matching(attributes)) {
      const { policy, version } = match;
      const params = await this.paramsOf(match, attributes);
      if (params instanceof ApiError) {
        if (policy.spec.failurePolicy !== "Ignore") denials.push(params);
        continue;
      }
      const scope =
        scopes.get(version) ??
        new RequestScope(attributes, version, await attributes.external.objectsIn(version), this.deps.access);
      scopes.set(version, scope);
      const cel = attributes.context.loadCel();
      const compiled = this.compiled.get(policy.spec) ?? compilePolicy(cel, policy.spec);
      this.compiled.set(policy.spec, compiled);
      for (const param of params.map((each) => cel.converter()(each))) {
        const result = await scope.run((variables) =>
          evaluatePolicy(cel, policy.spec, compiled, { ...variables, params: param }),
        );
        denials.push(...this.act(match, result, attributes));
      }
    }
    if (denials[0]) throw denials[0];
  }

  private *matching(attributes: AdmissionAttributes): Generator<Match> {
    const { resource, context } = attributes;
    // No policy applies to these, so that a broken one can always be removed.
    if (
      resource.id === validatingAdmissionPolicies.id ||
      resource.id === validatingAdmissionPolicyBindings.id
    )
      return;
    const { registry } = this.deps;
    for (const binding of this.bindings()) {
      if (isExemptAtStartUp(attributes, binding, this.deps)) continue;
      const policy = context.get(validatingAdmissionPolicies, undefined, binding.spec.policyName ?? "");
      const constraints = policy?.spec.matchConstraints;
      const version = constraints?.resourceRules && matchRequest(constraints, attributes, registry);
      if (policy && version && matchRequest(binding.spec.matchResources ?? {}, attributes, registry)) {
        yield { policy, binding, version };
      }
    }
  }

  /** Returns the value of `params` for each evaluation, or the denial for a wrong configuration. */
  private async paramsOf(match: Match, attributes: AdmissionAttributes): Promise<unknown[] | ApiError> {
    const {
      metadata,
      spec: { paramKind },
    } = match.policy;
    const { paramRef } = match.binding.spec;
    if (!paramKind) return [null];
    const resource = this.deps.registry.resources.find(
      ({ apiVersion, kind }) => apiVersion === paramKind.apiVersion && kind === paramKind.kind,
    );
    if (!resource) {
      const message = `failed to configure policy: failed to find resource referenced by paramKind: '${typeText({ ...paramKind })}'`;
      return denial(attributes, `ValidatingAdmissionPolicy '${metadata.name}'`, { message });
    }
    if (!paramRef) return [null];
    const selected = selectParams(paramRef, resource, attributes);
    if (typeof selected === "string") {
      return denial(attributes, describe(match), { message: `failed to configure binding: ${selected}` });
    }
    return (await inVersionOf(resource, selected)).map((object) => inServedForm(resource, object));
  }

  /** Warns and audits as the binding says, and returns the denials. */
  private act(
    match: Match,
    { failures, errors, auditAnnotations }: PolicyResult,
    attributes: AdmissionAttributes,
  ): ApiError[] {
    const [policy, binding] = [match.policy.metadata.name, match.binding.metadata.name];
    const { validationActions = [] } = match.binding.spec;
    const annotations = Object.entries(auditAnnotations).map(([key, value]): [string, unknown] => [
      `${policy}/${key}`,
      value,
    ]);
    if (validationActions.includes("Audit") && failures.length > 0) {
      const entries = failures.map(({ message }) => ({ message, policy, binding, validationActions }));
      annotations.push(["validation.policy.admission.k8s.io/validation_failure", entries]);
    }
    if (annotations.length > 0) logAudit(this.deps.log, attributes, Object.fromEntries(annotations));
    for (const { message } of validationActions.includes("Warn") ? failures : []) {
      attributes.external.warn(`Validation failed for ${describe(match)}: ${message}`);
    }
    const denied = [
      ...(validationActions.includes("Deny") ? failures : []),
      ...errors.map((message) => ({ message })),
    ];
    return denied.map((failure) => denial(attributes, describe(match), failure));
  }
}

/** Evaluates the ValidatingAdmissionPolicies that are bound to a request. */
export const validatingAdmissionPolicy = (deps: DynamicAdmissionDeps): AdmissionPlugin =>
  new PolicyPlugin(deps);
