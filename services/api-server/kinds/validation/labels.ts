// Upstream: staging/src/k8s.io/apimachinery/pkg/apis/meta/v1/validation/validation.go.
import type { LabelSelector, LabelSelectorRequirement, Labels } from "#kube/types";
import { forbidden, invalid, required, tooLong } from "../../errors/field-errors.ts";
import { each, formatted, type Errors } from "./fields.ts";
import { labelValue, qualifiedName } from "./formats.ts";

const MAX_ANNOTATION_BYTES = 256 * 1024;

export function* checkLabels(path: string, labels: Labels = {}): Errors {
  for (const [key, value] of Object.entries(labels)) {
    yield* formatted(path, key, qualifiedName);
    yield* formatted(path, value, labelValue);
  }
}

export function* checkAnnotations(path: string, annotations: Labels = {}): Errors {
  let bytes = 0;
  for (const [key, value] of Object.entries(annotations)) {
    yield* formatted(path, key, (text) => qualifiedName(text.toLowerCase()));
    bytes += Buffer.byteLength(key) + Buffer.byteLength(value);
  }
  if (bytes > MAX_ANNOTATION_BYTES) yield tooLong(path, MAX_ANNOTATION_BYTES);
}

/** Checks that a selector's operator has the values that it needs. */
export function* checkOperands(
  path: string,
  { operator = "", values = [] }: Partial<LabelSelectorRequirement>,
): Errors {
  if (operator === "In" || operator === "NotIn") {
    if (values.length > 0) return;
    yield required(`${path}.values`, "must be specified when `operator` is 'In' or 'NotIn'");
  } else if (operator === "Exists" || operator === "DoesNotExist") {
    if (values.length === 0) return;
    yield forbidden(`${path}.values`, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
  } else {
    yield invalid(`${path}.operator`, operator, "not a valid selector operator");
  }
}

export function* checkSelector(path: string, selector: LabelSelector | undefined): Errors {
  yield* checkLabels(`${path}.matchLabels`, selector?.matchLabels);
  yield* each(`${path}.matchExpressions`, selector?.matchExpressions, function* (at, requirement) {
    yield* checkOperands(at, requirement);
    yield* formatted(`${at}.key`, requirement.key ?? "", qualifiedName);
    yield* each(`${at}.values`, requirement.values, (valueAt, value) =>
      formatted(valueAt, value, labelValue),
    );
  });
}

export const isMalformed = (selector: LabelSelector | undefined): boolean =>
  [...checkSelector("", selector)].length > 0;
