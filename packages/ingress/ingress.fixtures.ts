// Builders for tests. An Ingress's rules are written as `HOST/PATH TYPE SERVICE[:PORT]`.
import { gateways, httpRoutes } from "#kube/gateway";
import { storedObject } from "#kube/objects.fixtures";
import { ingresses, services } from "#kube/resources";
import { DEFAULT_INGRESS_SETTINGS } from "#protocol/settings/ingress";
import { planRouting } from "./routing.ts";

export function backendNamed(text) {
  const [name, port = "80"] = text.split(":");
  return { service: { name, port: /^\d/.test(port) ? { number: Number(port) } : { name: port } } };
}

export const ingressRules = (...lines) =>
  lines.map((line) => {
    const [, host, path, pathType, backend] = /^([^/]*)(\S+) (\w+) (\S+)$/.exec(line);
    return { host: host || undefined, http: { paths: [{ path, pathType, backend: backendNamed(backend) }] } };
  });

export const nginx = (annotations) =>
  Object.fromEntries(
    Object.entries(annotations).map(([key, value]) => [`nginx.ingress.kubernetes.io/${key}`, value]),
  );

export const anIngress = (name, lines, { annotations, metadata, ...spec } = {}) =>
  storedObject(ingresses, name, {
    metadata: { annotations, ...metadata },
    spec: { rules: ingressRules(...lines), ...spec },
  });

export const aGateway = (name, listeners = [{}], metadata = {}) =>
  storedObject(gateways, name, {
    metadata,
    spec: {
      gatewayClassName: "any",
      listeners: listeners.map((each) => ({ name: "http", port: 80, protocol: "HTTP", ...each })),
    },
  });

export const to = (...names) => ({ backendRefs: names.map((name) => ({ name, port: 80 })) });

export const aRoute = (name, rules, { metadata, ...spec } = {}) =>
  storedObject(httpRoutes, name, { metadata, spec: { parentRefs: [{ name: "edge" }], rules, ...spec } });

/** Every Service exists, with port 80 (http), unless its name is `missing`. */
export const routingContext = (overrides = {}) => ({
  settings: DEFAULT_INGRESS_SETTINGS,
  service: (key) =>
    key.endsWith("/missing")
      ? undefined
      : storedObject(services, key, { spec: { ports: [{ name: "http", port: 80, targetPort: 8080 }] } }),
  certificateFault: (key) => (key.endsWith("/missing") ? "does not exist" : undefined),
  namespaceLabels: (name) => ({ name }),
  grants: [],
  ...overrides,
});

export function byKind(objects) {
  const of = (kind) => objects.filter((object) => object.kind === kind);
  return {
    ingresses: of("Ingress"),
    ingressClasses: of("IngressClass"),
    gateways: of("Gateway"),
    gatewayClasses: of("GatewayClass"),
    httpRoutes: of("HTTPRoute"),
    pods: of("Pod"),
    services: of("Service"),
  };
}

export const routingOf = (objects, context = {}) => planRouting(byKind(objects), routingContext(context));
