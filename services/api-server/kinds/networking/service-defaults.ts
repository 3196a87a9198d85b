// Upstream: pkg/apis/core/v1/defaults.go and pkg/registry/core/service/strategy.go.
import type { Mutable, Service, ServiceSpec } from "#kube/types";
import { hasNodePorts, needsHealthCheckPort } from "./service-allocation.ts";

export const isExternallyReachable = (spec: ServiceSpec): boolean =>
  hasNodePorts(spec) || (spec.type === "ClusterIP" && Boolean(spec.externalIPs?.length));

export function setServiceDefaults({ spec, status }: Mutable<Service>): void {
  spec.type ||= "ClusterIP";
  spec.sessionAffinity ||= "None";
  if (spec.sessionAffinity === "None") delete spec.sessionAffinityConfig;
  if (spec.sessionAffinity === "ClientIP") {
    spec.sessionAffinityConfig ??= {};
    spec.sessionAffinityConfig.clientIP ??= {};
    spec.sessionAffinityConfig.clientIP.timeoutSeconds ??= 10800;
  }
  for (const port of spec.ports ?? []) {
    port.protocol ||= "TCP";
    port.targetPort ||= port.port;
  }
  if (isExternallyReachable(spec)) spec.externalTrafficPolicy ||= "Cluster";
  if (spec.type !== "ExternalName") spec.internalTrafficPolicy ??= "Cluster";
  if (spec.type !== "LoadBalancer") return;
  spec.allocateLoadBalancerNodePorts ??= true;
  for (const ingress of status.loadBalancer?.ingress ?? []) if (ingress.ip) ingress.ipMode ??= "VIP";
}

/** Keeps the address and node ports that the server allocated, if an update leaves them out. */
function keepAllocations(spec: Mutable<ServiceSpec>, old: ServiceSpec): void {
  if (spec.type !== "ExternalName" && old.type !== "ExternalName") spec.clusterIP ||= old.clusterIP;
  if (needsHealthCheckPort(spec) && old.healthCheckNodePort)
    spec.healthCheckNodePort ||= old.healthCheckNodePort;
  if (!hasNodePorts(spec) || spec.allocateLoadBalancerNodePorts === false) return;
  const stated = new Set(spec.ports?.map(({ nodePort }) => nodePort));
  for (const port of spec.ports ?? []) {
    const before = old.ports?.find(({ name }) => name === port.name)?.nodePort;
    if (before && !stated.has(before)) port.nodePort ||= before;
  }
}

/** Clears the fields that only the old type of Service had, so that an update which changes the type need not. */
function dropStaleFields(spec: Mutable<ServiceSpec>, old: ServiceSpec): void {
  const drop = (...fields: (keyof ServiceSpec)[]): void => {
    for (const field of fields)
      if (JSON.stringify(spec[field]) === JSON.stringify(old[field])) delete spec[field];
  };
  if (spec.type === "ExternalName" && old.type !== "ExternalName") {
    drop("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy");
  }
  if (spec.type !== "LoadBalancer") drop("allocateLoadBalancerNodePorts", "loadBalancerClass");
  if (!needsHealthCheckPort(spec)) drop("healthCheckNodePort");
  if (!isExternallyReachable(spec)) drop("externalTrafficPolicy");
  if (hasNodePorts(spec)) return;
  for (const port of spec.ports ?? []) {
    if (old.ports?.some(({ nodePort }) => nodePort === port.nodePort)) delete port.nodePort;
  }
}

/** Completes a Service before validation and allocation. The cluster has IPv4 only. */
export function completeService(service: Mutable<Service>, old: Service | undefined): void {
  const { spec } = service;
  if (old) {
    keepAllocations(spec, old.spec);
    dropStaleFields(spec, old.spec);
  }
  if (spec.type !== "LoadBalancer" || !service.status.loadBalancer) {
    service.status = { ...service.status, loadBalancer: {} };
  }
  if (spec.type === "ExternalName") return;
  const changedAlone = old && spec.clusterIPs?.[0] === old.spec.clusterIP;
  if (spec.clusterIP && (!spec.clusterIPs?.length || changedAlone)) spec.clusterIPs = [spec.clusterIP];

  const hasNoAddresses = spec.clusterIP === "None" && !spec.selector;
  spec.ipFamilyPolicy ??= old?.spec.ipFamilyPolicy ?? (hasNoAddresses ? "RequireDualStack" : "SingleStack");
  spec.ipFamilies ??= hasNoAddresses && spec.ipFamilyPolicy !== "SingleStack" ? ["IPv4", "IPv6"] : ["IPv4"];
}
