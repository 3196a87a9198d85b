// A snapshot of the pods and Services `web` and `db`, in which web's settings name db.
import { byKind } from "#ingress/ingress.fixtures";
import { aPod, storedObject } from "#kube/objects.fixtures";
import { networkPolicies, services } from "#kube/resources";
import { DEFAULT_INGRESS_SETTINGS } from "#protocol/settings/ingress";

const podOf = (app, env = []) =>
  aPod(app, {
    metadata: { labels: { app } },
    spec: {
      nodeName: "node-1",
      containers: [{ name: "app", image: "app", env, ports: [{ containerPort: 8080 }] }],
    },
    status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
  });
export const serviceOf = (app, spec = {}) =>
  storedObject(services, app, {
    spec: { selector: { app }, ports: [{ name: "http", port: 80, targetPort: 8080 }], ...spec },
  });
export const policyOf = (type, rules, app) =>
  storedObject(networkPolicies, "rules", {
    spec: { podSelector: { matchLabels: app && { app } }, policyTypes: [type], [type.toLowerCase()]: rules },
  });
const APPS = [
  podOf("web", [{ name: "DB_URL", value: "http://db:80" }]),
  podOf("db"),
  serviceOf("web"),
  serviceOf("db"),
];

export function snapshotWith(objects, arePoliciesEnforced = true) {
  const all = [...objects, ...APPS];
  const lists = { ...byKind(all), networkPolicies: all.filter(({ kind }) => kind === "NetworkPolicy") };
  const rest = {
    namespaces: [],
    secrets: [],
    referenceGrants: [],
    mutatingWebhooks: [],
    validatingWebhooks: all.filter(({ webhooks }) => webhooks),
    settings: DEFAULT_INGRESS_SETTINGS,
    arePoliciesEnforced,
  };
  return { nowMs: 0, ...lists, network: { ...lists, ...rest } };
}

export const subjectOf = (text) => ({
  kind: text.split("/")[0],
  namespace: "default",
  name: text.split("/")[1],
});
