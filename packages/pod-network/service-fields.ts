import type { ServiceSpec } from "#kube/types";

/** The fields that a Service sets and that have no effect where the proxy's own sockets carry its traffic. */
export const fieldsNeedingKernelRules = (spec: ServiceSpec): string[] =>
  Object.entries({
    externalIPs: spec.externalIPs?.length,
    externalTrafficPolicy: spec.externalTrafficPolicy === "Local",
    internalTrafficPolicy: spec.internalTrafficPolicy === "Local",
    trafficDistribution: spec.trafficDistribution,
  }).flatMap(([field, isSet]) => (isSet ? field : []));
