import { resourcesFit as correctPlugin } from "#scheduling/plugins/resources-fit";

export * from "#scheduling/plugins/resources-fit";

const reworded = (refusal) =>
  refusal && {
    ...refusal,
    reasons: refusal.reasons.map((text) => text.replace("Insufficient", "Too little")),
  };

export const resourcesFit = {
  ...correctPlugin,
  prepare(...args) {
    const filter = correctPlugin.prepare(...args);
    return { ...filter, check: (node) => reworded(filter.check(node)) };
  },
};
