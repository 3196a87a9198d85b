// The widely used Ingress and Gateway controllers: how to recognise each, and where its default install runs.
import type { Labels } from "#kube/types";

export interface Product {
  readonly name: string;
  /** Matches the name of one of its classes, or the controller that a class names. */
  readonly classes: RegExp;
  /** Matches its image. Absent for a cloud's load balancer, whose requests come from outside the cluster. */
  readonly image?: RegExp;
  readonly namespaces?: readonly string[];
  /** The labels of the pods that send requests on, for each way of installing it. */
  readonly podLabels?: readonly Labels[];
}

const named = (name: string, more: Labels = {}): Labels => ({
  "app.kubernetes.io/name": name,
  "app.kubernetes.io/instance": name,
  ...more,
});

export const INGRESS_NGINX: Product = {
  name: "ingress-nginx",
  classes: /nginx/,
  image: /ingress-nginx\/controller|nginx-ingress/,
  namespaces: ["ingress-nginx", "nginx-ingress"],
  podLabels: [
    named("ingress-nginx", {
      "app.kubernetes.io/component": "controller",
      "app.kubernetes.io/part-of": "ingress-nginx",
    }),
    named("nginx-ingress", { app: "nginx-ingress" }),
  ],
};

export const TRAEFIK: Product = {
  name: "Traefik",
  classes: /traefik/,
  image: /(^|\/)(mirrored-library-)?traefik([:@]|$)/,
  namespaces: ["traefik", "kube-system"],
  podLabels: [named("traefik", { app: "traefik" })],
};

/** The first that matches a class is its product. */
export const PRODUCTS: readonly Product[] = [
  {
    name: "NGINX Gateway Fabric",
    classes: /gateway\.nginx\.org/,
    image: /nginx-gateway-fabric/,
    namespaces: ["nginx-gateway"],
    podLabels: [named("nginx-gateway-fabric")],
  },
  INGRESS_NGINX,
  TRAEFIK,
  {
    name: "Envoy Gateway",
    classes: /envoy|^eg$/,
    image: /envoyproxy\/gateway/,
    namespaces: ["envoy-gateway-system"],
    podLabels: [
      named("envoy", {
        "app.kubernetes.io/component": "proxy",
        "app.kubernetes.io/managed-by": "envoy-gateway",
      }),
    ],
  },
  {
    name: "Contour",
    classes: /contour/,
    image: /projectcontour\/contour/,
    namespaces: ["projectcontour"],
    podLabels: [named("contour", { app: "envoy", "app.kubernetes.io/component": "envoy" })],
  },
  {
    name: "Istio",
    classes: /istio/,
    image: /istio[\w-]*\/pilot/,
    namespaces: ["istio-system", "istio-ingress"],
    podLabels: [{ app: "istio-ingressgateway", istio: "ingressgateway" }],
  },
  {
    name: "HAProxy",
    classes: /haproxy/,
    image: /haproxy-ingress|haproxytech\/kubernetes-ingress/,
    namespaces: ["haproxy-controller", "ingress-controller"],
    podLabels: [named("kubernetes-ingress"), named("haproxy-ingress")],
  },
  {
    name: "Kong",
    classes: /kong/,
    image: /kong\/kubernetes-ingress-controller/,
    namespaces: ["kong"],
    podLabels: [named("kong"), named("gateway", { "app.kubernetes.io/instance": "kong" })],
  },
  { name: "a cloud's load balancer", classes: /\balb\b|^gce\b|^gke-|gke\.io|\baws\b|amazon|azure/ },
];
