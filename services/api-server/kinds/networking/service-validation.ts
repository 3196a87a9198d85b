// Upstream: pkg/apis/core/validation/validation.go.
import type { ServiceSpec } from "#kube/types";
import { duplicate, forbidden, invalid, required } from "../../errors/field-errors.ts";
import {
  each,
  fieldsSet,
  formatted,
  oneOf,
  portNumber,
  portNumberOrName,
  present,
  PROTOCOLS,
  requiredFormat,
  unique,
  type Errors,
} from "../validation/fields.ts";
import { cidr, dnsLabel, dnsSubdomain, ipAddress, qualifiedName } from "../validation/formats.ts";
import { checkLabels } from "../validation/labels.ts";
import { hasNodePorts, needsHealthCheckPort } from "./service-allocation.ts";
import { isExternallyReachable } from "./service-defaults.ts";

const MAX_AFFINITY_SECONDS = 86400;
const TRAFFIC_POLICIES = ["Cluster", "Local"];
const LOAD_BALANCER_ONLY = "may only be used when `type` is 'LoadBalancer'";

function* checkPorts(spec: ServiceSpec): Errors {
  const { ports = [] } = spec;
  if (ports.length === 0 && spec.clusterIP !== "None" && spec.type !== "ExternalName")
    yield required("spec.ports");
  const names = new Set();
  yield* each("spec.ports", ports, function* (at, port) {
    if (ports.length > 1) yield* present(`${at}.name`, port.name);
    yield* formatted(`${at}.name`, port.name, dnsLabel);
    yield* unique(`${at}.name`, port.name, names);
    yield* portNumber(`${at}.port`, port.port);
    yield* oneOf(`${at}.protocol`, port.protocol, PROTOCOLS);
    yield* portNumberOrName(`${at}.targetPort`, port.targetPort);
    yield* formatted(`${at}.appProtocol`, port.appProtocol, qualifiedName);
  });
}

function* checkPortClashes({ type, ports }: ServiceSpec): Errors {
  const seen = new Set<string>();
  const isRepeated = (key: string): boolean => {
    const wasSeen = seen.has(key);
    seen.add(key);
    return wasSeen;
  };
  yield* each("spec.ports", ports, function* (at, { protocol, port, nodePort }) {
    if (nodePort && type === "ClusterIP")
      yield forbidden(`${at}.nodePort`, "may not be used when `type` is 'ClusterIP'");
    if (nodePort && isRepeated(`node ${protocol} ${nodePort}`)) yield duplicate(`${at}.nodePort`, nodePort);
    if (isRepeated(`${protocol} ${port}`)) yield duplicate(at, { protocol, port });
  });
}

function* checkAddresses(spec: ServiceSpec): Errors {
  const { clusterIP, clusterIPs = [] } = spec;
  if (spec.type === "ExternalName") {
    if (clusterIP ?? spec.clusterIPs)
      yield forbidden("spec.clusterIPs", "may not be set for ExternalName services");
    for (const field of fieldsSet(spec, ["ipFamilies", "ipFamilyPolicy"])) {
      yield forbidden(`spec.${field}`, "may not be set for ExternalName services");
    }
    yield* requiredFormat("spec.externalName", spec.externalName?.replace(/\.$/, ""), dnsSubdomain);
    return;
  }
  if (clusterIP !== clusterIPs[0]) {
    const rule = clusterIP
      ? "first value must match `clusterIP`"
      : "must be empty when `clusterIP` is not specified";
    yield invalid("spec.clusterIPs", clusterIPs, rule);
  }
  if (clusterIP !== "None") yield* formatted("spec.clusterIPs[0]", clusterIP, ipAddress);
  else if (hasNodePorts(spec)) {
    yield invalid("spec.clusterIPs[0]", clusterIP, `may not be set to 'None' for ${spec.type} services`);
  }
  yield* oneOf("spec.ipFamilyPolicy", spec.ipFamilyPolicy, [
    "PreferDualStack",
    "RequireDualStack",
    "SingleStack",
  ]);
  yield* each("spec.ipFamilies", spec.ipFamilies, (at, family) => oneOf(at, family, ["IPv4", "IPv6"]));
  if (clusterIP === "None" && !spec.selector) return;
  if (spec.ipFamilyPolicy === "RequireDualStack") {
    yield invalid(
      "spec.ipFamilyPolicy",
      spec.ipFamilyPolicy,
      "this cluster is not configured for dual-stack services",
    );
  }
  yield* each("spec.ipFamilies", spec.ipFamilies, (at, family) =>
    family === "IPv6" ? [invalid(at, family, "not configured on this cluster")] : [],
  );
}

function* checkTraffic(spec: ServiceSpec): Errors {
  yield* oneOf("spec.sessionAffinity", spec.sessionAffinity, ["ClientIP", "None"]);
  const timeout = spec.sessionAffinityConfig?.clientIP?.timeoutSeconds ?? 1;
  if (timeout <= 0 || timeout > MAX_AFFINITY_SECONDS) {
    const rule = `must be greater than 0 and less than ${MAX_AFFINITY_SECONDS}`;
    yield invalid("spec.sessionAffinityConfig.clientIP.timeoutSeconds", timeout, rule);
  }
  const { externalTrafficPolicy: policy, healthCheckNodePort } = spec;
  if (isExternallyReachable(spec)) yield* oneOf("spec.externalTrafficPolicy", policy, TRAFFIC_POLICIES);
  else if (policy)
    yield invalid("spec.externalTrafficPolicy", policy, "may only be set for externally-accessible services");
  if (healthCheckNodePort && !needsHealthCheckPort(spec)) {
    const rule = "may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'";
    yield invalid("spec.healthCheckNodePort", healthCheckNodePort, rule);
  }
  yield* oneOf("spec.internalTrafficPolicy", spec.internalTrafficPolicy, TRAFFIC_POLICIES);
  yield* oneOf("spec.trafficDistribution", spec.trafficDistribution, [
    "PreferClose",
    "PreferSameZone",
    "PreferSameNode",
  ]);
}

export function* checkServiceSpec(spec: ServiceSpec, old: ServiceSpec | undefined): Errors {
  if (old?.clusterIP && spec.type !== "ExternalName" && spec.clusterIP !== old.clusterIP) {
    yield invalid("spec.clusterIPs[0]", spec.clusterIPs, "may not change once set");
  }
  yield* checkAddresses(spec);
  yield* checkPorts(spec);
  yield* checkLabels("spec.selector", spec.selector);
  yield* each("spec.externalIPs", spec.externalIPs, (at, ip) => formatted(at, ip, ipAddress));
  yield* oneOf("spec.type", spec.type, ["ClusterIP", "ExternalName", "LoadBalancer", "NodePort"]);
  yield* checkPortClashes(spec);
  yield* each("spec.LoadBalancerSourceRanges", spec.loadBalancerSourceRanges, (at, range) =>
    formatted(at, range.trim(), cidr),
  );
  if (spec.type !== "LoadBalancer") {
    if (spec.loadBalancerSourceRanges?.length)
      yield forbidden("spec.LoadBalancerSourceRanges", LOAD_BALANCER_ONLY);
    for (const field of fieldsSet(spec, ["allocateLoadBalancerNodePorts", "loadBalancerClass"])) {
      yield forbidden(`spec.${field}`, LOAD_BALANCER_ONLY);
    }
  }
  yield* checkTraffic(spec);
}
