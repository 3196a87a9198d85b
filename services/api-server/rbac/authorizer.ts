// Upstream: plugin/pkg/auth/authorizer/rbac/rbac.go.
import {
  ruleResourceOf,
  type Authorizer,
  type AuthorizerDecision,
  type RequestAttributes,
} from "../auth/authorizers.ts";
import { joinProblems } from "../errors/api-errors.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import type { Grant, RuleResolver } from "./resolver.ts";
import { allows, type Permission } from "./rules.ts";

const qualified = (name: string, namespace: string | undefined): string =>
  `"${name}${namespace ? `/${namespace}` : ""}"`;

function describeGrant({ binding: { kind, metadata, roleRef }, subject }: Grant): string {
  const home = subject.kind === "ServiceAccount" ? (subject.namespace ?? metadata.namespace) : undefined;
  const binding = `${kind} ${qualified(metadata.name, metadata.namespace)}`;
  return `${binding} of ${roleRef.kind} "${roleRef.name}" to ${subject.kind} ${qualified(subject.name, home)}`;
}

export function decideByRbac(resolver: RuleResolver, attributes: RequestAttributes): AuthorizerDecision {
  const isPath = "path" in attributes;
  const permission: Permission = isPath
    ? attributes
    : { ...attributes, resource: ruleResourceOf(attributes) };
  const { grants, errors } = resolver.resolve(attributes.user, isPath ? "" : attributes.namespace);
  const grant = grants.find(({ rules }) => rules.some((rule) => allows(rule, permission)));
  if (grant) return { verdict: "Allow", reason: `RBAC: allowed by ${describeGrant(grant)}` };
  return { verdict: "NoOpinion", reason: errors.length > 0 ? `RBAC: ${joinProblems(errors)}` : "" };
}

/** `policyIsStored` is awaited before each decision. */
export const rbacAuthorizer = (
  resolver: RuleResolver,
  policyIsStored: () => MaybePromise<void>,
): Authorizer => ({
  name: "RBAC",
  authorize: (attributes) => andThen(policyIsStored(), () => decideByRbac(resolver, attributes)),
});
