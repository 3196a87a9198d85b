// Upstream: pkg/registry/authorization and pkg/apis/authorization/validation/validation.go.
import type { NonResourceAttributes, SelfSubjectRulesReviewSpec, SubjectAccessReviewSpec } from "#kube/types";
import type { AccessControl } from "../auth/access-control.ts";
import type { RequestAttributes } from "../auth/authorizers.ts";
import type { UserInfo } from "../auth/user.ts";
import type { Review, WriteRequest } from "../core/request.ts";
import { badRequest, invalidObject, joinProblems } from "../errors/api-errors.ts";
import { invalid, type FieldError } from "../errors/field-errors.ts";
import type { RuleResolver } from "../rbac/resolver.ts";
import { reviewOf } from "./review-of.ts";

type Spec = SubjectAccessReviewSpec;

/** The value has the field names of Go's own struct. */
const invalidPath = ({ path = "", verb = "" }: NonResourceAttributes, detail: string): FieldError =>
  invalid("spec.nonResourceAttributes", { Path: path, Verb: verb }, detail);

function* questionErrors({ resourceAttributes, nonResourceAttributes }: Spec): Generator<FieldError> {
  if (resourceAttributes && nonResourceAttributes) {
    const detail = "cannot be specified in combination with resourceAttributes";
    yield invalidPath(nonResourceAttributes, detail);
  } else if (!resourceAttributes && !nonResourceAttributes) {
    const detail = "exactly one of nonResourceAttributes or resourceAttributes must be specified";
    yield invalid("spec.resourceAttributes", null, detail);
  }
}

function* subjectErrors(spec: Spec, { namespace }: WriteRequest): Generator<FieldError> {
  const { user, groups, resourceAttributes, nonResourceAttributes } = spec;
  if (!user && !groups?.length)
    yield invalid("spec.user", "", "at least one of user or group must be specified");
  // Only a LocalSubjectAccessReview has a namespace.
  if (!namespace) return;
  if (resourceAttributes && resourceAttributes.namespace !== namespace) {
    const asked = resourceAttributes.namespace ?? "";
    yield invalid("spec.resourceAttributes.namespace", asked, "must match metadata.namespace");
  }
  if (nonResourceAttributes) yield invalidPath(nonResourceAttributes, "disallowed on this kind of request");
}

function attributesOf(
  user: UserInfo,
  { resourceAttributes, nonResourceAttributes }: Spec,
): RequestAttributes {
  if (!resourceAttributes) return { user, verb: "", path: "", ...nonResourceAttributes };
  const {
    verb = "",
    group = "",
    resource = "",
    subresource = "",
    namespace = "",
    name = "",
  } = resourceAttributes;
  return { user, verb, group, resource, subresource, namespace, name };
}

/** Answers for the user in the spec or, with `self`, for the caller. */
export const accessReview = (access: AccessControl, subject: "self" | "spec"): Review =>
  reviewOf<Spec>(async (spec, request) => {
    const errors = [...questionErrors(spec), ...(subject === "spec" ? subjectErrors(spec, request) : [])];
    if (errors.length > 0)
      throw invalidObject({ apiVersion: request.resource.apiVersion, kind: "" }, "", errors);
    const { user: username = "", uid, groups = [], extra } = spec;
    const user = subject === "self" ? request.user : { username, uid, groups, extra };
    const { allowed, reason } = await access.decide(attributesOf(user, spec));
    return { allowed, reason: reason || undefined };
  });

export const rulesReview = (resolver: RuleResolver): Review =>
  reviewOf<SelfSubjectRulesReviewSpec>(({ namespace }, { user }) => {
    if (!namespace) throw badRequest("no namespace on request");
    const { grants, errors } = resolver.resolve(user, namespace);
    const rules = grants.flatMap((grant) => grant.rules);
    return {
      resourceRules: rules.filter(({ resources }) => resources?.length),
      nonResourceRules: rules.filter(({ nonResourceURLs }) => nonResourceURLs?.length),
      incomplete: false,
      evaluationError: joinProblems(errors) || undefined,
    };
  });
