// The review kinds, which ask a question and are never stored. The cluster's credential may do anything.
import type { KindRules } from "../kind-rules.ts";

export const selfSubjectReviewRules: KindRules = {
  reviewStatus: (userInfo) => ({ userInfo }),
};

export const accessReviewRules: KindRules = {
  reviewStatus: () => ({ allowed: true, reason: "kubedrill has one user, and does not enforce RBAC" }),
};

export const rulesReviewRules: KindRules = {
  reviewStatus: () => ({
    resourceRules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }],
    nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
    incomplete: false,
  }),
};

/** A TokenReview's answer would be made up, since the kubeconfig's token is the only one. */
export const tokenReviewRules: KindRules = { isNotServed: true };
