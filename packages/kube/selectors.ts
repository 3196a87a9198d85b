// Matches and formats label selectors.
// Upstream: staging/src/k8s.io/apimachinery/pkg/labels/selector.go.
import type { LabelSelector, Labels } from "./types.ts";

/** A requirement on one label. `Gt` and `Lt` occur only in node selectors and selector strings. */
export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
}

const INTEGER = /^[+-]?\d+$/;

export function meetsRequirement({ key, operator, values = [] }: Requirement, labels: Labels = {}): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
    case "Lt": {
      const [bound = ""] = values;
      if (value === undefined || !INTEGER.test(value) || !INTEGER.test(bound)) return false;
      return operator === "Gt" ? BigInt(value) > BigInt(bound) : BigInt(value) < BigInt(bound);
    }
    default:
      return false;
  }
}

export function hasLabels(wanted: Labels | undefined, labels: Labels | undefined): boolean {
  for (const key in wanted) if (labels?.[key] !== wanted[key]) return false;
  return true;
}

/** Whether the labels match the selector. An absent selector matches nothing, and an empty one matches everything. */
export function matchesSelector(selector: LabelSelector | undefined, labels: Labels | undefined): boolean {
  if (!selector || !hasLabels(selector.matchLabels, labels)) return false;
  return selector.matchExpressions?.every((requirement) => meetsRequirement(requirement, labels)) ?? true;
}

function formatRequirement({ key, operator, values = [] }: Requirement): string {
  if (operator === "Exists") return key;
  if (operator === "DoesNotExist") return `!${key}`;
  return `${key} ${operator.toLowerCase()} (${values.toSorted().join(",")})`;
}

/** The selector as kubectl prints and accepts it, ordered by key. */
export function formatSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const parts = Object.entries(matchLabels).map(([key, value]) => ({ key, text: `${key}=${value}` }));
  for (const requirement of matchExpressions)
    parts.push({ key: requirement.key, text: formatRequirement(requirement) });
  return parts
    .sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key))
    .map(({ text }) => text)
    .join(",");
}

export const isEmptySelector = ({ matchLabels = {}, matchExpressions = [] }: LabelSelector): boolean =>
  Object.keys(matchLabels).length + matchExpressions.length === 0;

/** Formats a selector as Go prints the struct, which is how it appears in Kubernetes' events. */
export function formatGoSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector = {}): string {
  const labels = Object.keys(matchLabels)
    .sort()
    .map((key) => `${key}: ${matchLabels[key]},`);
  const expressions = matchExpressions.map(
    ({ key, operator, values = [] }) =>
      `LabelSelectorRequirement{Key:${key},Operator:${operator},Values:[${values.join(" ")}],},`,
  );
  return `&LabelSelector{MatchLabels:map[string]string{${labels.join("")}},MatchExpressions:[]LabelSelectorRequirement{${expressions.join("")}},}`;
}
