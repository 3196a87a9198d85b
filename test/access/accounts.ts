// ServiceAccounts and their roles, for tests.
import { pathOf } from "../support/api.ts";

const RBAC = "rbac.authorization.k8s.io";

export const rule = (verbs, resources, apiGroup = "") => ({
  apiGroups: [apiGroup],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
});

export const account = (name) => ({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name } });

/** A role of the rules, and its binding to the account of the same name. `scope` is `Role` or `ClusterRole`. */
export const granting = (scope, namespace, name, ...rules) => [
  { apiVersion: `${RBAC}/v1`, kind: scope, metadata: { name }, rules },
  {
    apiVersion: `${RBAC}/v1`,
    kind: `${scope}Binding`,
    metadata: { name },
    roleRef: { apiGroup: RBAC, kind: scope, name },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  },
];

/** Returns the headers of a request by the account. `spec` is that of a TokenRequest. */
export async function headersOf(api, namespace, name, spec = {}) {
  const path = pathOf("serviceAccounts", namespace, `${name}/token`);
  const { body } = await api.send(path, { method: "POST", body: JSON.stringify({ spec }) });
  return { authorization: `Bearer ${JSON.parse(body).status.token}` };
}
