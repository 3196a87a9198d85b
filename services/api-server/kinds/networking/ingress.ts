// Upstream: pkg/apis/networking/validation/validation.go.
import type { Ingress, IngressBackend, IngressClass } from "#kube/types";
import { invalid, required } from "../../errors/field-errors.ts";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { abridged, NONE, table, text } from "../printing.ts";
import { each, oneOf, present, type Errors } from "../validation/fields.ts";
import { balancerAddresses } from "./service.ts";

const CLASS_ANNOTATION = "kubernetes.io/ingress.class";

function* checkBackend(path: string, { service, resource }: IngressBackend = {}): Errors {
  if (!service && !resource) yield invalid(path, "", "resource or service backend is required");
  if (!service) return;
  yield* present(`${path}.service.name`, service.name);
  if (!service.port?.name && !service.port?.number) yield required(path, "port name or number is required");
}

function* checkIngress({ spec }: Ingress): Errors {
  if (spec.defaultBackend) yield* checkBackend("spec.defaultBackend", spec.defaultBackend);
  else if (!spec.rules?.length)
    yield invalid("spec", spec.rules, "either `defaultBackend` or `rules` must be specified");
  yield* each("spec.rules", spec.rules, (rulePath, { http }) =>
    each(`${rulePath}.http.paths`, http?.paths, function* (at, { path = "", pathType, backend }) {
      if (!pathType) {
        yield required(`${at}.pathType`, "pathType must be specified");
        return;
      }
      yield* oneOf(`${at}.pathType`, pathType, ["Exact", "ImplementationSpecific", "Prefix"]);
      if ((path || pathType === "Exact" || pathType === "Prefix") && !path.startsWith("/")) {
        yield invalid(`${at}.path`, path, "must be an absolute path");
      }
      yield* checkBackend(`${at}.backend`, backend);
    }),
  );
}

export const ingressRules: KindRules<Ingress> = {
  noEffect: "no traffic is routed through it; use its Service",
  validate: (ingress) => [...checkIngress(ingress)],
  warnings: ({ metadata, spec }) =>
    metadata.annotations?.[CLASS_ANNOTATION] !== undefined && spec.ingressClassName === undefined
      ? [`annotation "${CLASS_ANNOTATION}" is deprecated, please use 'spec.ingressClassName' instead`]
      : [],
  changesGeneration: specChanged,
  columns: table(
    text("Class", ({ spec }) => spec.ingressClassName ?? NONE),
    text(
      "Hosts",
      ({ spec: { rules = [] } }) =>
        abridged(
          rules.flatMap(({ host }) => host ?? []),
          3,
        ) || "*",
    ),
    text("Address", ({ status }) => balancerAddresses(status.loadBalancer?.ingress).join(",")),
    text("Ports", ({ spec }) => (spec.tls?.length ? "80, 443" : "80")),
  ),
};

function parametersText({ spec: { parameters } }: IngressClass): string {
  if (!parameters) return NONE;
  return `${[parameters.kind, parameters.apiGroup].filter(Boolean).join(".")}/${parameters.name}`;
}

export const ingressClassRules: KindRules<IngressClass> = {
  setDefaults({ spec }) {
    if (spec.parameters) spec.parameters.scope ??= "Cluster";
  },
  changesGeneration: specChanged,
  columns: table(
    text("Controller", ({ spec }) => spec.controller ?? ""),
    text("Parameters", parametersText),
  ),
};
