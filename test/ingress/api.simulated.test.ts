// What the API server does with Ingresses and with Gateway API's kinds.
import { expect, test } from "vitest";
import { to } from "#ingress/ingress.fixtures";
import { LOOPBACK_PORTS_ANNOTATION as PORTS } from "#pod-network/loopback-ports";
import { useSimulatedCluster } from "../support/simulated-cluster.ts";
import { gateway, httpRoute, ingress } from "./objects.ts";

const cluster = useSimulatedCluster({ nodes: 1 });
const apply = (object) => cluster.tryKubectl("apply", "-f", "-", { input: JSON.stringify(object) });

test.each([
  ["an Ingress", ingress("web", ["/ Prefix web"])],
  ["a Gateway", gateway("edge")],
])("only the server sets the loopback ports of %s", async (_, object) => {
  const claiming = (text) => ({
    ...object,
    metadata: { ...object.metadata, annotations: { [PORTS]: text } },
  });
  const [created] = await cluster.apply("ports", claiming("80:2379"));
  const [updated] = await cluster.apply("ports", claiming("80:6443"));
  expect(created.metadata.annotations[PORTS]).toMatch(/^80:\d{5}$/);
  expect(updated.metadata.annotations[PORTS]).toBe(created.metadata.annotations[PORTS]);
});

test("an Ingress gets the default class, and a warning for an annotation of another controller", async () => {
  const metadata = { name: "main", annotations: { "ingressclass.kubernetes.io/is-default-class": "true" } };
  const spec = { controller: "traefik.io/ingress-controller" };
  await cluster.apply("default", {
    apiVersion: "networking.k8s.io/v1",
    kind: "IngressClass",
    metadata,
    spec,
  });
  const { stderr } = await apply(
    ingress("web", ["/ Prefix web"], {}, { "nginx.ingress.kubernetes.io/use-regex": "true" }),
  );
  expect(stderr).toContain("built-in controller ignores nginx.ingress.kubernetes.io/use-regex");
  expect((await cluster.api.get("ingresses", "web", "default")).spec.ingressClassName).toBe("main");
});

test("an HTTPRoute gets Gateway API's defaults, in either version", async () => {
  const route = { ...httpRoute("web", [to("web")]), apiVersion: "gateway.networking.k8s.io/v1beta1" };
  const [{ spec }] = await cluster.apply("default", route);
  expect(spec).toEqual({
    parentRefs: [{ group: "gateway.networking.k8s.io", kind: "Gateway", name: "edge" }],
    rules: [
      {
        matches: [{ path: { type: "PathPrefix", value: "/" } }],
        backendRefs: [{ group: "", kind: "Service", name: "web", port: 80, weight: 1 }],
      },
    ],
  });
  expect(await cluster.kubectl("get", "httproutes")).toMatch(/NAME +HOSTNAMES +AGE\nweb/);
});

test.each([
  [httpRoute("bad", [{ backendRefs: [{ name: "web" }] }]), "Must have port for Service reference"],
  [httpRoute("bad", [{ backendRef: [] }]), "backendRef"],
  [httpRoute("bad", [{ filters: [{ type: "URLRewrite" }] }]), "filter.urlRewrite must be specified"],
  [httpRoute("bad", [{ matches: [{ path: { value: "api" } }] }]), "must be an absolute path"],
  [
    gateway("bad", [{ name: "a", port: 443, protocol: "HTTPS", tls: {} }]),
    "certificateRefs or options must be specified",
  ],
])("refuses case %#", async (object, message) => {
  await expect(cluster.apply("default", object)).rejects.toThrow(message);
});

test("a user's own definition of HTTPRoute is accepted, and its removal loses no route", async () => {
  const name = "httproutes.gateway.networking.k8s.io";
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await cluster.apply("default", httpRoute("kept", [to("web")]), {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name, annotations: { "api-approved.kubernetes.io": "https://example.com/approval" } },
    spec: {
      group: "gateway.networking.k8s.io",
      scope: "Namespaced",
      names: { kind: "HTTPRoute", plural: "httproutes" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  await cluster.kubectl("wait", `crd/${name}`, "--for=condition=Established");
  const { stderr } = await apply(
    httpRoute("mirrored", [{ filters: [{ type: "RequestMirror", requestMirror: {} }] }]),
  );
  expect(stderr).toContain("built-in controller ignores rules[0].filters[0] (RequestMirror)");
  await cluster.kubectl("delete", "crd", name);
  expect(await cluster.kubectl("get", "httproute", "kept", "-o", "name")).toContain("kept");
});
