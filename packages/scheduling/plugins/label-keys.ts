import type { LabelSelector, LabelSelectorRequirement, Labels } from "#kube/types";

interface KeyedSelector {
  readonly labelSelector?: LabelSelector;
  readonly matchLabelKeys?: readonly string[];
  readonly mismatchLabelKeys?: readonly string[];
}

/**
 * The selector of a term or constraint, with its `matchLabelKeys` and `mismatchLabelKeys` resolved against the
 * pod's labels.
 */
export function selectorOf(rule: KeyedSelector, own: Labels = {}): LabelSelector | undefined {
  const { labelSelector, matchLabelKeys, mismatchLabelKeys } = rule;
  if (!labelSelector || (!matchLabelKeys && !mismatchLabelKeys)) return labelSelector;
  const taken = (keys: readonly string[] = [], operator: "In" | "NotIn"): LabelSelectorRequirement[] =>
    Object.entries(own)
      .filter(([key]) => keys.includes(key))
      .map(([key, value]) => ({ key, operator, values: [value] }));
  return {
    ...labelSelector,
    matchExpressions: [
      ...(labelSelector.matchExpressions ?? []),
      ...taken(matchLabelKeys, "In"),
      ...taken(mismatchLabelKeys, "NotIn"),
    ],
  };
}
