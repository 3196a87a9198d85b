import { conditionOf } from "../../support/objects.ts";
import { group } from "../harness/run-scenario.ts";
import { show } from "../harness/summaries.ts";
import { DRY_RUN, groupOf, install } from "./extension-steps.ts";
import { object, service } from "./objects.ts";

const AGGREGATED = { accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList" };

const specFor = (s, more) => ({
  group: groupOf(s),
  version: "v1",
  groupPriorityMinimum: 100,
  versionPriority: 10,
  ...more,
});

const register = (s, port) =>
  install(s, "apiServices", `v1.${groupOf(s)}`, {
    spec: specFor(s, { service: { namespace: s.namespace, name: "web", port }, insecureSkipTLSVerify: true }),
  });

async function untilReason(s, reason) {
  const available = async () =>
    conditionOf(await s.client.sendOrThrow("GET", s.path("apiServices", `v1.${groupOf(s)}`)), "Available");
  await s.until(async () => (await available())?.reason === reason);
  s.addStep(show({ ...(await available()), lastTransitionTime: undefined }));
}

async function untilFreshness(s, freshness) {
  const versions = async () =>
    JSON.parse((await s.client.api.send("/apis", { headers: AGGREGATED })).body).items.find(
      ({ metadata }) => metadata.name === groupOf(s),
    )?.versions;
  await s.until(async () => (await versions())?.[0].freshness === freshness);
  s.addStep(show(await versions()));
}

/** Serves Widgets from the test's own server. */
async function serveWidgets(s) {
  const apiVersion = `${groupOf(s)}/v1`;
  const resources = [
    {
      name: "widgets",
      singularName: "widget",
      kind: "Widget",
      namespaced: true,
      verbs: ["create", "delete", "get", "list"],
    },
    { name: "widgets/status", singularName: "", kind: "Widget", namespaced: true, verbs: ["get"] },
  ];
  s.target.webhooks.handlers.set(`/apis/${apiVersion}`, ({ request: { method, url, headers }, body }) => {
    const [namespace, , name] = url.split("?")[0].split("/").slice(5);
    if (!namespace)
      return { body: { kind: "APIResourceList", apiVersion: "v1", groupVersion: apiVersion, resources } };
    const widget = (each) => ({ apiVersion, kind: "Widget", metadata: { namespace, name: each } });
    if (method === "POST") {
      const seen = {
        query: url.split("?")[1],
        body,
        hasUser: "x-remote-user" in headers,
        hasToken: "authorization" in headers,
      };
      return { status: 201, body: { ...widget("made"), seen } };
    }
    if (name)
      return {
        status: 418,
        body: { kind: "Status", apiVersion: "v1", reason: "Teapot", message: "short and stout" },
      };
    return { body: { apiVersion, kind: "WidgetList", metadata: {}, items: [] } };
  });
  await s.create(object("services", "web", { spec: { type: "ExternalName", externalName: "127.0.0.1" } }));
  await register(s, s.target.webhooks.port);
  await untilReason(s, "Passed");
  await untilFreshness(s, "Current");
}

async function deleteOtherNamespace(s) {
  const path = s.path("namespaces", `${s.namespace}-other`);
  await s.create(object("namespaces", `${s.namespace}-other`));
  await s.remove("namespaces", `${s.namespace}-other`);
  return () => s.client.send("GET", path);
}

export default [
  ...group(
    {},
    {
      async "a bad APIService is refused"(s) {
        const variants = [
          { version: "V1", groupPriorityMinimum: 0, versionPriority: 2000 },
          { insecureSkipTLSVerify: true, caBundle: "YQ==" },
          { service: { port: 0 }, insecureSkipTLSVerify: true, caBundle: "YQ==" },
          { service: { namespace: "a", name: "b" } },
          {},
        ];
        const pick = ({ spec, status }) => [spec, status];
        for (const variant of variants) {
          await s.create(object("apiServices", `v1.${groupOf(s)}`, { spec: specFor(s, variant) }), {
            ...DRY_RUN,
            pick,
          });
        }
      },
    },
  ),
  // An APIService that is down stops the deletion of every namespace.
  ...group(
    { alone: true },
    {
      async "an APIService says why it is unavailable"(s) {
        await register(s, 443);
        await untilReason(s, "ServiceNotFound");
        await s.send("GET", `/apis/${groupOf(s)}/v1/widgets`);
        await untilFreshness(s, "Stale");
        await s.create(service({ selector: undefined }));
        await untilReason(s, "ServicePortError");
        await s.patch("services", "web", { spec: { ports: [{ name: "https", port: 443 }] } });
        await untilReason(s, "EndpointsNotFound");
        await s.patch("services", "web", { spec: { selector: { app: "web" } } });
        await untilReason(s, "MissingEndpoints");
      },
      async "a namespace cannot go while an APIService is down"(s) {
        await register(s, 443);
        await untilFreshness(s, "Stale");
        const read = await deleteOtherNamespace(s);
        const failure = async () => conditionOf((await read()).body, "NamespaceDeletionDiscoveryFailure");
        await s.until(async () => (await failure())?.status === "True");
        s.addStep(show({ ...(await failure()), lastTransitionTime: undefined }));
        await s.remove("apiServices", `v1.${groupOf(s)}`);
        await s.until(async () => (await read()).status === 404);
      },
    },
  ),
  ...group(
    { alone: true, callsBack: true },
    {
      async "requests and answers pass through, without the caller's token"(s) {
        await serveWidgets(s);
        const widgets = `/apis/${groupOf(s)}/v1/namespaces/${s.namespace}/widgets`;
        await s.send("GET", `/apis/${groupOf(s)}`, undefined, { pick: (body) => body });
        await s.send("POST", `${widgets}?dryRun=All`, { size: 1 }, { pick: ({ seen }) => seen });
        await s.send("GET", `${widgets}/a`);
      },
    },
  ),
];
