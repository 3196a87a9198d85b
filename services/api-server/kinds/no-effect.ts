// Everything that kubedrill stores without acting on, where that could change a result.
import { allContainers } from "#kube/pods";
import type { Container, PodSpec, ServiceSpec, Volume } from "#kube/types";

const NO_ACCESS_CONTROL = "every request with the cluster's credential is allowed";
const NO_WEBHOOKS = "webhooks are never called";
const NO_POLICIES = "admission policies are not evaluated";
const NO_DEVICES = "devices are not allocated";
const NO_FLOW_CONTROL = "API requests are not throttled";

/** By resource id: what happens instead. */
export const INERT_KINDS: Readonly<Record<string, string>> = {
  "networkpolicies.networking.k8s.io": "all traffic between pods is allowed",
  "ingresses.networking.k8s.io": "no traffic is routed through it; use its Service",
  "servicecidrs.networking.k8s.io": "the range of Service addresses is fixed",
  "roles.rbac.authorization.k8s.io": NO_ACCESS_CONTROL,
  "rolebindings.rbac.authorization.k8s.io": NO_ACCESS_CONTROL,
  "clusterroles.rbac.authorization.k8s.io": NO_ACCESS_CONTROL,
  "clusterrolebindings.rbac.authorization.k8s.io": NO_ACCESS_CONTROL,
  "mutatingwebhookconfigurations.admissionregistration.k8s.io": NO_WEBHOOKS,
  "validatingwebhookconfigurations.admissionregistration.k8s.io": NO_WEBHOOKS,
  "validatingadmissionpolicies.admissionregistration.k8s.io": NO_POLICIES,
  "validatingadmissionpolicybindings.admissionregistration.k8s.io": NO_POLICIES,
  "apiservices.apiregistration.k8s.io": "requests are not forwarded to it",
  "certificatesigningrequests.certificates.k8s.io": "no certificate is issued",
  "runtimeclasses.node.k8s.io": "its overhead and scheduling rules are not applied",
  "csidrivers.storage.k8s.io": "no driver is called",
  "volumeattributesclasses.storage.k8s.io": "volumes are not modified",
  "deviceclasses.resource.k8s.io": NO_DEVICES,
  "resourceclaims.resource.k8s.io": NO_DEVICES,
  "resourceclaimtemplates.resource.k8s.io": NO_DEVICES,
  "resourceslices.resource.k8s.io": NO_DEVICES,
  "flowschemas.flowcontrol.apiserver.k8s.io": NO_FLOW_CONTROL,
  "prioritylevelconfigurations.flowcontrol.apiserver.k8s.io": NO_FLOW_CONTROL,
};

const PROVIDED_VOLUMES: readonly string[] = [
  "name",
  "emptyDir",
  "hostPath",
  "configMap",
  "secret",
  "downwardAPI",
  "projected",
  "persistentVolumeClaim",
  "ephemeral",
] satisfies (keyof Volume)[];

const inAnyContainer = (isSet: (container: Container) => unknown) => (spec: PodSpec) =>
  allContainers(spec).some(isSet);

/** By path within a pod's spec: whether the spec relies on it. */
const INERT_POD_FIELDS: Readonly<Record<string, (spec: PodSpec) => unknown>> = {
  hostPID: (spec) => spec.hostPID,
  hostIPC: (spec) => spec.hostIPC,
  shareProcessNamespace: (spec) => spec.shareProcessNamespace,
  runtimeClassName: (spec) => spec.runtimeClassName,
  resourceClaims: (spec) => spec.resourceClaims?.length,

  "securityContext.sysctls": (spec) => spec.securityContext?.sysctls?.length,
  "containers[*].securityContext.privileged": inAnyContainer((c) => c.securityContext?.privileged),
  "ephemeralContainers[*].targetContainerName": (spec) =>
    spec.ephemeralContainers?.some(({ targetContainerName }) => targetContainerName),
  "containers[*].volumeDevices": inAnyContainer((c) => c.volumeDevices?.length),
};

const INERT_SERVICE_FIELDS: Readonly<Record<string, (spec: ServiceSpec) => unknown>> = {
  externalIPs: (spec) => spec.externalIPs?.length,
  externalTrafficPolicy: (spec) => spec.externalTrafficPolicy === "Local",
  internalTrafficPolicy: (spec) => spec.internalTrafficPolicy === "Local",
  loadBalancerSourceRanges: (spec) => spec.loadBalancerSourceRanges?.length,
  trafficDistribution: (spec) => spec.trafficDistribution,
};

const reliedOn = <S>(fields: Readonly<Record<string, (spec: S) => unknown>>, spec: S): string[] =>
  Object.entries(fields).flatMap(([field, isSet]) => (isSet(spec) ? [field] : []));

/** One warning, however many such fields the spec has. */
const ignoring = (path: string, fields: readonly string[]): string[] =>
  fields.length > 0 ? [`${path}: kubedrill ignores ${fields.join(", ")}`] : [];

export const noEffect = (subject: string, instead?: string): string =>
  `kubedrill stores ${subject} but does not act on it${instead ? `: ${instead}` : ""}`;

export const inertServiceFieldWarnings = (spec: ServiceSpec): string[] =>
  ignoring("spec", reliedOn(INERT_SERVICE_FIELDS, spec));

export function inertPodFieldWarnings(path: string, spec: PodSpec): string[] {
  const fields = reliedOn(INERT_POD_FIELDS, spec);
  for (const [i, volume] of spec.volumes?.entries() ?? []) {
    const source = Object.keys(volume).find((key) => !PROVIDED_VOLUMES.includes(key));
    if (source) fields.push(`volumes[${i}].${source}`);
  }
  return ignoring(path, fields);
}

export function podSecurityWarnings(labels: Readonly<Record<string, string>> = {}): string[] {
  const key = "pod-security.kubernetes.io/enforce";
  const isEnforced = (labels[key] ?? "privileged") !== "privileged";
  return isEnforced ? [noEffect(`the label ${key}`, "no pod is refused")] : [];
}
