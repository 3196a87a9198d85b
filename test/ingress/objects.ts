import { ingressRules } from "#ingress/ingress.fixtures";

const GATEWAY_API = "gateway.networking.k8s.io/v1";

export const ingress = (name, lines, spec = {}, annotations = {}) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name, annotations },
  spec: { rules: ingressRules(...lines), ...spec },
});

export const gateway = (name, listeners = [{ name: "http", port: 80, protocol: "HTTP" }]) => ({
  apiVersion: GATEWAY_API,
  kind: "Gateway",
  metadata: { name },
  spec: { gatewayClassName: "eg", listeners },
});

export const httpRoute = (name, rules, spec = {}) => ({
  apiVersion: GATEWAY_API,
  kind: "HTTPRoute",
  metadata: { name },
  spec: { parentRefs: [{ name: "edge" }], rules, ...spec },
});

export const networkPolicy = (name, spec) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name },
  spec: { podSelector: {}, ...spec },
});
