// Validation of node selectors, which pods and PersistentVolumes both have.
// Upstream: `ValidateNodeSelector` in pkg/apis/core/validation/validation.go.
import type { NodeSelector, NodeSelectorRequirement, NodeSelectorTerm } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import { each, formatted, type Errors } from "./fields.ts";
import { labelValue, qualifiedName } from "./formats.ts";
import { checkOperands } from "./labels.ts";

function* checkNodeLabel(path: string, requirement: NodeSelectorRequirement): Errors {
  if (requirement.operator !== "Gt" && requirement.operator !== "Lt") yield* checkOperands(path, requirement);
  else if (requirement.values?.length !== 1) {
    yield required(`${path}.values`, "must be specified single value when `operator` is 'Lt' or 'Gt'");
  }
  yield* formatted(`${path}.key`, requirement.key ?? "", qualifiedName);
}

function* checkNodeField(path: string, { key = "", operator, values }: NodeSelectorRequirement): Errors {
  if (operator !== "In" && operator !== "NotIn") {
    yield invalid(`${path}.operator`, operator ?? "", "not a valid selector operator");
  } else if (values?.length !== 1) {
    const rule = "must be only one value when `operator` is 'In' or 'NotIn' for node field selector";
    yield required(`${path}.values`, rule);
  }
  if (key !== "metadata.name") yield invalid(`${path}.key`, key, "not a valid field selector key");
}

export function* checkNodeTerm(path: string, term: NodeSelectorTerm = {}): Errors {
  yield* each(`${path}.matchExpressions`, term.matchExpressions, checkNodeLabel);
  yield* each(`${path}.matchFields`, term.matchFields, checkNodeField);
}

/** Validates a required term. Unlike a preferred term's, its values must be valid label values. */
function* checkRequiredTerm(path: string, term: NodeSelectorTerm): Errors {
  yield* checkNodeTerm(path, term);
  yield* each(`${path}.matchExpressions`, term.matchExpressions, (at, { values }) =>
    each(`${at}.values`, values, (valueAt, value) => formatted(valueAt, value, labelValue)),
  );
}

export function checkNodeSelector(path: string, { nodeSelectorTerms }: NodeSelector): Errors {
  const at = `${path}.nodeSelectorTerms`;
  return nodeSelectorTerms?.length
    ? each(at, nodeSelectorTerms, checkRequiredTerm)
    : [required(at, "must have at least one node selector term")];
}
