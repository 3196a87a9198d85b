// Reduces Services, their EndpointSlices, and the objects that lead to Services to what the map needs.
import { gatewayKeyOf } from "#ingress/gateway-rules";
import {
  authorOfGatewayStatus,
  authorOfIngressStatus,
  SIGNATURE,
  type StatusAuthor,
} from "#ingress/ownership";
import type { Gateway, HttpRoute } from "#kube/gateway";
import { formatSelector } from "#kube/selectors";
import type * as kube from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { objectKey, type NamedObject } from "../keys.ts";
import type { ServiceDetail, ServiceKind } from "../protocol.ts";

/** A Service, an Ingress, a Gateway or an HTTPRoute. */
export interface ServiceSummary extends NamedObject {
  readonly key: string;
  readonly kind: ServiceKind;
  readonly settings: ServiceDetail["settings"];
  readonly ports: readonly number[];
  /** Absent if it is empty. */
  readonly selector?: kube.Labels;
  /** `None` for a headless Service. */
  readonly clusterIp?: string;
  readonly externalName?: string;
  /** The keys of the Services that its rules name. */
  readonly backends?: readonly string[];
  /** The keys of an HTTPRoute's Gateways. */
  readonly gateways?: readonly string[];
  readonly servedBy?: StatusAuthor;
}

function named(kind: ServiceKind, { metadata }: kube.KubeObject): Omit<ServiceSummary, "settings"> {
  const { namespace = "", name } = metadata;
  return { key: objectKey(kind, namespace, name), kind, namespace, name, ports: [] };
}

export function serviceSummary(service: kube.Service): ServiceSummary {
  const { type = "ClusterIP", clusterIP, externalName, selector = {}, ports = [] } = service.spec;
  const selectorText = formatSelector({ matchLabels: selector });
  return {
    ...named("Service", service),
    ports: ports.flatMap(({ port, protocol = "TCP" }) => (protocol === "TCP" && port ? port : [])),
    selector: selectorText ? selector : undefined,
    clusterIp: clusterIP,
    externalName,
    settings: [
      ["Type", clusterIP === "None" ? "Headless" : `${type}, at ${externalName ?? clusterIP}`],
      ["Selector", selectorText || "none"],
      ...ports.map(
        ({ port, protocol = "TCP", targetPort = port }) =>
          [`Port ${port}/${protocol}`, `to port ${targetPort}`] as const,
      ),
    ],
  };
}

export function ingressSummary(ingress: kube.Ingress): ServiceSummary {
  const { metadata, spec } = ingress;
  const routes = [
    ...(spec.rules ?? []).flatMap(({ host = "*", http }) =>
      (http?.paths ?? []).map(({ path = "/", backend }) => ({ place: host + path, ...backend?.service })),
    ),
    ...(spec.defaultBackend ? [{ place: "Anything else", ...spec.defaultBackend.service }] : []),
  ];
  return {
    ...named("Ingress", ingress),
    backends: routes.flatMap(({ name }) => (name ? objectKey("Service", metadata.namespace, name) : [])),
    servedBy: authorOfIngressStatus(ingress),
    settings: routes.map(({ place, name, port }) => [
      place,
      name ? `to ${name}:${port?.number ?? port?.name}` : "to no Service",
    ]),
  };
}

export const gatewaySummary = (gateway: Gateway): ServiceSummary => ({
  ...named("Gateway", gateway),
  servedBy: authorOfGatewayStatus(gateway),
  settings: gateway.spec.listeners.map(({ name, protocol, port, hostname = "any host" }) => [
    `Listener ${name}`,
    `${protocol} on port ${port}, for ${hostname}`,
  ]),
});

function authorOfRouteStatus({ status }: HttpRoute): StatusAuthor {
  const conditions = (status?.parents ?? []).flatMap((parent) => parent.conditions);
  if (conditions.length === 0) return undefined;
  return conditions.some(({ message }) => message.endsWith(SIGNATURE)) ? "built-in" : "other";
}

export function routeSummary(route: HttpRoute): ServiceSummary {
  const { rules = [], parentRefs = [], hostnames = ["*"] } = route.spec;
  return {
    ...named("HTTPRoute", route),
    backends: rules
      .flatMap(({ backendRefs = [] }) => backendRefs)
      .filter(({ kind = "Service", weight }) => kind === "Service" && weight !== 0)
      .map(({ namespace = route.metadata.namespace, name }) => objectKey("Service", namespace, name)),
    gateways: parentRefs
      .flatMap((parent) => gatewayKeyOf(route, parent) ?? [])
      .map((key) => `Gateway/${key}`),
    servedBy: authorOfRouteStatus(route),
    settings: [
      ["Hosts", hostnames.join(", ")],
      ...rules.map(({ matches = [], backendRefs = [] }) => {
        const paths = matches.map(({ path }) => path?.value ?? "/").join(", ");
        const backends = backendRefs.map(({ name, port }) => `${name}:${port}`).join(", ");
        return [paths || "/", `to ${backends || "no Service"}`] as const;
      }),
    ],
  };
}

export interface Endpoint {
  /** Absent if it is not a pod. */
  readonly podUid?: string;
  readonly isReady: boolean;
}

export interface SliceSummary {
  /** The Service's key. */
  readonly service: string;
  readonly endpoints: readonly Endpoint[];
}

export const sliceSummary = ({ metadata, endpoints }: kube.EndpointSlice): SliceSummary => ({
  service: objectKey("Service", metadata.namespace, metadata.labels?.[SERVICE_NAME_LABEL]),
  endpoints: (endpoints ?? []).map(({ targetRef, conditions }) => ({
    podUid: targetRef?.kind === "Pod" ? targetRef.uid : undefined,
    isReady: conditions?.ready !== false,
  })),
});
