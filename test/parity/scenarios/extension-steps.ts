// Steps that set up webhooks, policies and definitions for one scenario's namespace, and wait until they are in force.
import { reviewing } from "../../support/webhook-server.ts";
import { configMap, object } from "./objects.ts";

export const DRY_RUN = { query: "?dryRun=All" };

export const rule = (resources = ["configmaps"], operations = ["CREATE"], more = {}) => ({
  apiGroups: [""],
  apiVersions: ["v1"],
  operations,
  resources,
  ...more,
});

export const inOwnNamespace = (s) => ({ matchLabels: { "kubernetes.io/metadata.name": s.namespace } });

/** Creates a cluster-scoped object without a line in the transcript. */
export function install(s, plural, name, content) {
  s.cleanUpWith("DELETE", s.path(plural, name));
  return s.client.sendOrThrow("POST", s.path(plural), object(plural, name, content));
}

/** Kubernetes acts on a configuration a moment after it is stored. A marker that is stored with it shows when. */
async function untilMarkerIsRefused(s, marker) {
  const probe = configMap("marker", {}, { labels: { marker } });
  const path = `${s.path("configMaps")}?dryRun=All`;
  await s.until(async () => (await s.client.send("POST", path, probe)).body.message?.includes("is in force"));
}

const NOT_A_MARKER = { matchExpressions: [{ key: "marker", operator: "DoesNotExist" }] };
let lastId = 0;

/** A webhook's `decide` gives the rest of its response. Its `handle` gives the whole HTTP answer. */
async function configure(s, plural, webhooks) {
  const id = `hook${++lastId}`;
  const marker = {
    name: "marker",
    objectSelector: { matchLabels: { marker: id } },
    decide: () => ({ allowed: false, status: { message: "the marker is in force" } }),
  };
  const complete = ({ name, decide = () => ({}), handle = reviewing(decide), ...settings }) => ({
    name: `${name}.example.com`,
    clientConfig: s.target.webhooks.clientConfig(`/${s.namespace}/${name === "marker" ? id : name}`, handle),
    rules: [rule()],
    namespaceSelector: inOwnNamespace(s),
    objectSelector: NOT_A_MARKER,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    ...settings,
  });
  await install(s, plural, `${s.namespace}-${webhooks[0].name}`, {
    webhooks: [marker, ...webhooks].map(complete),
  });
  await untilMarkerIsRefused(s, id);
}

export const mutating = (s, ...webhooks) => configure(s, "mutatingWebhookConfigurations", webhooks);
export const validating = (s, ...webhooks) => configure(s, "validatingWebhookConfigurations", webhooks);

async function installPolicy(s, name, spec, binding) {
  const matchConstraints = {
    resourceRules: [rule()],
    namespaceSelector: inOwnNamespace(s),
    objectSelector: NOT_A_MARKER,
  };
  await install(s, "validatingAdmissionPolicies", name, {
    spec: { ...spec, matchConstraints: { ...matchConstraints, ...spec.matchConstraints } },
  });
  await install(s, "validatingAdmissionPolicyBindings", name, {
    spec: { policyName: name, validationActions: ["Deny"], ...binding },
  });
}

/** Installs policies by name, each given as its spec with the spec of its `binding`. */
export async function policies(s, specs) {
  for (const [name, { binding, ...spec }] of Object.entries(specs))
    await installPolicy(s, `${s.namespace}-${name}`, spec, binding);
  const id = `policy${++lastId}`;
  await installPolicy(s, `${s.namespace}-${id}`, {
    matchConstraints: { objectSelector: { matchLabels: { marker: id } } },
    validations: [{ expression: "false", message: "the marker is in force" }],
  });
  await untilMarkerIsRefused(s, id);
}

export const groupOf = (s) => `${s.namespace}.example.com`;

export const versionWith = (spec, name = "v1", more = {}) => ({
  name,
  served: true,
  storage: name === "v1",
  schema: { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", ...spec } } } },
  ...more,
});

export const definitionWith = (s, versions, more = {}) =>
  object("customResourceDefinitions", `widgets.${groupOf(s)}`, {
    spec: {
      group: groupOf(s),
      scope: "Namespaced",
      names: { plural: "widgets", kind: "Widget" },
      versions,
      ...more,
    },
  });

/** Defines Widgets, and gives the steps that act on them. */
export async function widgets(s, versions, more) {
  const { metadata, spec } = definitionWith(s, versions, more);
  await install(s, "customResourceDefinitions", metadata.name, { spec });
  const path = (version, name = "") =>
    `/apis/${groupOf(s)}/${version}/namespaces/${s.namespace}/widgets${name && `/${name}`}`;
  await s.until(async () => (await s.client.send("GET", path("v1"))).status === 200);
  const pick = ({ apiVersion, spec: stored }) => [apiVersion, stored];
  const body = (name, content, version = "v1") => ({
    apiVersion: `${groupOf(s)}/${version}`,
    kind: "Widget",
    metadata: { name },
    spec: content,
  });
  return {
    path,
    body,
    create: (name, content, version = "v1") =>
      s.send("POST", path(version), body(name, content, version), { pick }),
    patch: (name, content, version = "v1") =>
      s.send("PATCH", path(version, name), { spec: content }, { pick }),
    read: (name, version = "v1") => s.send("GET", path(version, name), undefined, { pick }),
  };
}
