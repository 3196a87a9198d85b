// Evaluates one ValidatingAdmissionPolicy with one parameter.
// Upstream: staging/src/k8s.io/apiserver/pkg/admission/plugin/policy/validating/validator.go.
import type { ValidatingAdmissionPolicySpec } from "#kube/types";
import {
  VALIDATION_COST_BUDGET,
  type CelEngine,
  type CelOutcome,
  type CelValue,
  type CostBudget,
} from "../../cel-engine.ts";
import type { CompiledPolicy, Expression } from "../../kinds/admissionregistration/expressions.ts";
import { usableMessage } from "../../kinds/validation/cel-messages.ts";
import { evaluate, matchesConditions, type Variables } from "./evaluation.ts";

const MAX_AUDIT_VALUE_CHARACTERS = 10 * 1024;

export interface PolicyFailure {
  readonly message: string;
  readonly reason?: string;
}

export interface PolicyResult {
  /** What the binding's `validationActions` apply to. */
  readonly failures: readonly PolicyFailure[];
  /** The errors of audit annotations, which deny the request whatever the binding says. */
  readonly errors: readonly string[];
  readonly auditAnnotations: Readonly<Record<string, string>>;
}

const NOTHING: PolicyResult = { failures: [], errors: [], auditAnnotations: {} };

/** Adds `variables`, each of which is evaluated when it is first read. */
function withPolicyVariables(
  cel: CelEngine,
  { variables: declared = [] }: ValidatingAdmissionPolicySpec,
  compiled: readonly Expression[],
  given: Variables,
  budget: CostBudget,
): Variables {
  const readers = declared.map(({ name }, index): [string, () => CelValue] => {
    const { compiled: program } = compiled[index] as Expression;
    let outcome: CelOutcome | undefined;
    return [
      name,
      () => {
        outcome ??= "error" in program ? program : program.run(all, budget);
        if ("value" in outcome) return outcome.value;
        throw new Error(`composited variable "${name}" fails to evaluate: ${outcome.error}`);
      },
    ];
  });
  const all: Variables = { ...given, variables: cel.lazyObject(new Map(readers)) };
  return all;
}

export function evaluatePolicy(
  cel: CelEngine,
  spec: ValidatingAdmissionPolicySpec,
  compiled: CompiledPolicy,
  given: Variables,
): PolicyResult {
  const failsClosed = spec.failurePolicy !== "Ignore";
  const variablesFor = (budget: CostBudget): Variables =>
    withPolicyVariables(cel, spec, compiled.variables, given, budget);
  const matches = matchesConditions(compiled.matchConditions, variablesFor);
  if (matches !== true)
    return matches && failsClosed ? { ...NOTHING, failures: [{ message: matches.error }] } : NOTHING;

  const budget = { remaining: VALIDATION_COST_BUDGET };
  const variables = variablesFor(budget);
  const failures = compiled.validations.flatMap((expression, index): PolicyFailure[] => {
    const outcome = evaluate(expression, variables, budget, "boolean");
    if ("error" in outcome) return failsClosed ? [{ message: outcome.error }] : [];
    if (outcome.value) return [];
    const { message = "", reason } = spec.validations?.[index] ?? {};
    const messageExpression = compiled.messages[index];
    const computed = messageExpression && usableMessage(evaluate(messageExpression, variables, budget));
    return [
      { message: computed || message.trim() || `failed expression: ${expression.source.trim()}`, reason },
    ];
  });

  const errors: string[] = [];
  const auditAnnotations: Record<string, string> = {};
  for (const [index, expression] of compiled.auditAnnotations.entries()) {
    const outcome = evaluate(expression, variables, budget);
    if ("error" in outcome) {
      if (failsClosed) errors.push(outcome.error);
    } else if (typeof outcome.value === "string" && outcome.value.trim()) {
      auditAnnotations[spec.auditAnnotations?.[index]?.key ?? ""] = outcome.value
        .trim()
        .slice(0, MAX_AUDIT_VALUE_CHARACTERS);
    }
  }
  return { failures, errors, auditAnnotations };
}
