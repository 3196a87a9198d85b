// The kubeconfig's token is the only credential, and it may do anything.

const ALLOWED = { allowed: true, reason: "kubedrill has one user, and does not enforce RBAC" };

/** By resource: the status that any review of that kind gets. */
export const REVIEW_STATUSES: ReadonlyMap<string, unknown> = new Map<string, unknown>([
  [
    "selfsubjectreviews.authentication.k8s.io",
    { userInfo: { username: "kubedrill-admin", groups: ["system:masters", "system:authenticated"] } },
  ],
  ["selfsubjectaccessreviews.authorization.k8s.io", ALLOWED],
  ["subjectaccessreviews.authorization.k8s.io", ALLOWED],
  ["localsubjectaccessreviews.authorization.k8s.io", ALLOWED],
  [
    "selfsubjectrulesreviews.authorization.k8s.io",
    {
      resourceRules: [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }],
      nonResourceRules: [{ verbs: ["*"], nonResourceURLs: ["*"] }],
      incomplete: false,
    },
  ],
]);
