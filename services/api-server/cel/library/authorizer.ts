// Upstream: staging/src/k8s.io/apiserver/pkg/cel/library/authz.go.
import type { AuthorizerAnswer, AuthorizerQuestion, CelEngine } from "../../cel-engine.ts";
import { BOOL, method, OpaqueType, STRING } from "../overloads.ts";

/** A question that an expression is putting together. */
interface Check {
  readonly question: AuthorizerQuestion;
  readonly ask: (question: AuthorizerQuestion) => AuthorizerAnswer;
}

const AUTHORIZER = new OpaqueType<Check>("kubernetes.authorization.Authorizer");
const PATH_CHECK = new OpaqueType<Check>("kubernetes.authorization.PathCheck");
const GROUP_CHECK = new OpaqueType<Check>("kubernetes.authorization.GroupCheck");
const RESOURCE_CHECK = new OpaqueType<Check>("kubernetes.authorization.ResourceCheck");
const DECISION = new OpaqueType<AuthorizerAnswer>("kubernetes.authorization.Decision");

const BLANK = { verb: "", path: "", group: "", resource: "", subresource: "", namespace: "", name: "" };

const refine = ({ question, ask }: Check, part: Partial<AuthorizerQuestion>): Check => ({
  question: { ...question, ...part },
  ask,
});

function nonEmpty(what: string, text: string): string {
  if (!text.trim()) throw new Error(`${what} must not be empty`);
  return text;
}

export const authorizerVariables: CelEngine["authorizerVariables"] = (request, ask) => ({
  authorizer: AUTHORIZER.wrap({ question: { ...BLANK, user: request.user }, ask }),
  "authorizer.requestResource": RESOURCE_CHECK.wrap({ question: { ...BLANK, ...request }, ask }),
});

export const AUTHORIZER_FUNCTIONS = [
  method("path", [AUTHORIZER, STRING], PATH_CHECK, (check, path) =>
    refine(check, { path: nonEmpty("path", path) }),
  ),
  method("group", [AUTHORIZER, STRING], GROUP_CHECK, (check, group) => refine(check, { group })),
  method("serviceAccount", [AUTHORIZER, STRING, STRING], AUTHORIZER, (check, namespace, name) => {
    const groups = ["system:serviceaccounts", `system:serviceaccounts:${namespace}`];
    return refine(check, { user: { username: `system:serviceaccount:${namespace}:${name}`, groups } });
  }),
  method("resource", [GROUP_CHECK, STRING], RESOURCE_CHECK, (check, resource) =>
    refine(check, { resource: nonEmpty("resource", resource) }),
  ),
  ...(["subresource", "namespace", "name"] as const).map((part) =>
    method(part, [RESOURCE_CHECK, STRING], RESOURCE_CHECK, (check, value) =>
      refine(check, { [part]: value }),
    ),
  ),
  // RBAC does not look at selectors.
  ...["fieldSelector", "labelSelector"].map((name) =>
    method(name, [RESOURCE_CHECK, STRING], RESOURCE_CHECK, (check) => check),
  ),
  ...[PATH_CHECK, RESOURCE_CHECK].map((type) =>
    method("check", [type, STRING], DECISION, ({ question, ask }, verb) => ask({ ...question, verb })),
  ),
  method("allowed", [DECISION], BOOL, ({ allowed }) => allowed),
  method("reason", [DECISION], STRING, ({ reason }) => reason),
  method("errored", [DECISION], BOOL, () => false),
  method("error", [DECISION], STRING, () => ""),
];
