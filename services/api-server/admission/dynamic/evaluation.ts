// Evaluates the expressions of webhooks and policies for one request.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/cel/activation.go and
// webhook/matchconditions/matcher.go beside it.
import { namespaces } from "#kube/resources";
import type { AccessControl } from "../../auth/access-control.ts";
import {
  MATCH_CONDITIONS_COST_BUDGET,
  OUT_OF_BUDGET,
  type AuthorizerAnswer,
  type AuthorizerQuestion,
  type CelOutcome,
  type CelValue,
  type CostBudget,
} from "../../cel-engine.ts";
import { joinProblems } from "../../errors/api-errors.ts";
import type { Expression } from "../../kinds/admissionregistration/expressions.ts";
import type { ApiResource } from "../../registry/registry.ts";
import type { AdmissionAttributes, VersionedObjects } from "../plugin.ts";
import { admissionRequestOf } from "./admission-request.ts";

export type Variables = Readonly<Record<string, CelValue>>;

/** Runs an expression. If `wanted` is given, a result of any other JavaScript type is an error. */
export function evaluate(
  { source, compiled }: Expression,
  variables: Variables,
  budget: CostBudget,
  wanted?: string,
): CelOutcome {
  if ("error" in compiled) return { error: `compilation error: ${compiled.error}` };
  const outcome = budget.remaining < 0 ? undefined : compiled.run(variables, budget);
  if (!outcome || budget.remaining < 0) return { error: OUT_OF_BUDGET };
  if ("error" in outcome) return { error: `expression '${source}' resulted in error: ${outcome.error}` };
  return wanted && typeof outcome.value !== wanted
    ? { error: `expression '${source}' resulted in error: the result is not a ${wanted}` }
    : outcome;
}

/** Whether all the conditions hold. One that is false settles the matter, even if another fails. */
export function matchesConditions(
  conditions: readonly Expression[],
  variablesFor: (budget: CostBudget) => Variables,
): boolean | { readonly error: string } {
  const budget = { remaining: MATCH_CONDITIONS_COST_BUDGET };
  const variables = variablesFor(budget);
  const outcomes = conditions.map((condition) => evaluate(condition, variables, budget, "boolean"));
  if (outcomes.some((outcome) => "value" in outcome && !outcome.value)) return false;
  const errors = outcomes.flatMap((outcome) => ("error" in outcome ? [outcome.error] : []));
  return errors.length === 0 || { error: joinProblems(errors) };
}

/** The variables that describe one request, in one version of its resource. */
export class RequestScope {
  private readonly variables: Variables;
  private readonly answers = new Map<string, AuthorizerAnswer>();
  private readonly unanswered = new Map<string, AuthorizerQuestion>();

  constructor(
    attributes: AdmissionAttributes,
    version: ApiResource,
    { object, oldObject }: VersionedObjects,
    private readonly access: Pick<AccessControl, "decide">,
  ) {
    const { user, resource, subresource, namespace, name, context } = attributes;
    const cel = context.loadCel();
    const convert = cel.converter();
    const asked = { user, group: resource.group, resource: resource.plural, subresource, namespace, name };
    this.variables = {
      object: convert(object),
      oldObject: convert(oldObject),
      request: convert(admissionRequestOf(attributes, version)),
      namespaceObject: convert(namespace ? context.get(namespaces, undefined, namespace) : undefined),
      ...cel.authorizerVariables(asked, (question) => this.answer(question)),
    };
  }

  /**
   * Runs `use`, which must have no effects. Expressions cannot wait for an authorizer, so it runs again until it has
   * had an answer to all that it asks.
   */
  async run<T>(use: (variables: Variables) => T): Promise<T> {
    for (;;) {
      const result = use(this.variables);
      if (this.unanswered.size === 0) return result;
      for (const [key, { path, ...question }] of this.unanswered) {
        const { user, verb } = question;
        this.answers.set(key, await this.access.decide(path ? { user, verb, path } : question));
      }
      this.unanswered.clear();
    }
  }

  private answer(question: AuthorizerQuestion): AuthorizerAnswer {
    const key = JSON.stringify(question);
    const answer = this.answers.get(key);
    if (!answer) this.unanswered.set(key, question);
    return answer ?? { allowed: false, reason: "" };
  }
}
