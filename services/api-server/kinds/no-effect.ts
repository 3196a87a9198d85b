// Warnings about fields that kubedrill stores without acting on, where that could change a result.
// `make no-effect` renews docs/no-effect.md from these tables.
import { allContainers } from "#kube/pods";
import type { Container, KubeObject, PodSpec, Service, Volume } from "#kube/types";
import { FOLDER_DRIVER } from "#kube/volumes";
import { fieldsNeedingKernelRules } from "#pod-network/service-fields";
import type { Capabilities } from "#protocol/settings/isolation";
import type { KindRules, WriteContext } from "./kind-rules.ts";

export const PROVIDED_VOLUMES: readonly string[] = [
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

type SharedSecurityContext = NonNullable<PodSpec["securityContext"] | Container["securityContext"]>;

const inAnySecurityContext = (isSet: (context: SharedSecurityContext) => unknown) => (spec: PodSpec) =>
  [spec, ...allContainers(spec)].some(({ securityContext = {} }) => isSet(securityContext));

/** The ignored fields of a pod's spec, by path, each with a test of whether a spec relies on it. */
export const IGNORED_POD_FIELDS: Readonly<Record<string, (spec: PodSpec) => unknown>> = {
  hostPID: (spec) => spec.hostPID,
  hostIPC: (spec) => spec.hostIPC,
  hostUsers: (spec) => spec.hostUsers === false,
  resourceClaims: (spec) => spec.resourceClaims?.length,
  "containers[*].volumeDevices": inAnyContainer((c) => c.volumeDevices?.length),
  "containers[*].volumeMounts[*].mountPropagation": inAnyContainer((c) =>
    c.volumeMounts?.some(({ mountPropagation = "None" }) => mountPropagation !== "None"),
  ),
  "containers[*].volumeMounts[*].recursiveReadOnly": inAnyContainer((c) =>
    c.volumeMounts?.some(({ recursiveReadOnly = "Disabled" }) => recursiveReadOnly !== "Disabled"),
  ),
  "containers[*].securityContext.procMount": inAnyContainer(
    (c) => c.securityContext?.procMount === "Unmasked",
  ),
  "securityContext.appArmorProfile": inAnySecurityContext(
    ({ appArmorProfile }) => appArmorProfile && appArmorProfile.type !== "Unconfined",
  ),
  "securityContext.seLinuxChangePolicy": (spec) => spec.securityContext?.seLinuxChangePolicy,
  // Many charts write these as empty mappings.
  "securityContext.seLinuxOptions": inAnySecurityContext(
    (each) => Object.keys(each.seLinuxOptions ?? {}).length,
  ),
  "securityContext.windowsOptions": inAnySecurityContext(
    (each) => Object.keys(each.windowsOptions ?? {}).length,
  ),
};

const TOPOLOGY_MODE = "service.kubernetes.io/topology-mode";

export const IGNORED_SERVICE_FIELDS: Readonly<Record<string, (service: Service) => unknown>> = {
  // Kubernetes has a warning of its own for a headless Service.
  loadBalancerIP: ({ spec }) => spec.loadBalancerIP && spec.clusterIP !== "None",
  loadBalancerSourceRanges: ({ spec }) => spec.loadBalancerSourceRanges?.length,
  "ports[protocol=SCTP]": ({ spec }) => spec.ports?.some(({ protocol }) => protocol === "SCTP"),
  [TOPOLOGY_MODE]: ({ metadata }) => /^[Aa]uto$/.test(metadata.annotations?.[TOPOLOGY_MODE] ?? ""),
};

/** The parts of other kinds that are stored but not acted on, each with what happens instead. */
export const STORED_PARTS = {
  credentialProvider: "it contacts no identity provider or vault",
  mountOptions: "every volume is a folder of this machine",
  networkPolicy: "that needs namespaces and nftables, so all traffic between pods is allowed",
  provisioner: `only ${FOLDER_DRIVER} makes volumes`,
  recommenders: "only the default recommender runs, and it leaves this object alone",
  runtimeHandler: "every handler runs the same containers",
  volumeAttributesClass: "only quotas count it",
  volumeSource: "no pod can mount this volume",
} as const;

const reliedOn = <S>(fields: Readonly<Record<string, (spec: S) => unknown>>, spec: S): string[] =>
  Object.entries(fields).flatMap(([field, isSet]) => (isSet(spec) ? [field] : []));

/** Returns one warning for all the ignored fields of a spec. */
const ignoring = (path: string, fields: readonly string[]): string[] =>
  fields.length > 0 ? [`${path}: kubedrill ignores ${fields.join(", ")}`] : [];

const noEffect = (subject: string, instead: string): string =>
  `kubedrill stores ${subject} but does not act on it: ${instead}`;

export const storedPartWarning = (part: keyof typeof STORED_PARTS, subject: string): string =>
  noEffect(subject, STORED_PARTS[part]);

export const ignoredServiceFieldWarnings = (service: Service, { hasKernelRules }: Capabilities): string[] =>
  ignoring("spec", [
    ...(hasKernelRules ? [] : fieldsNeedingKernelRules(service.spec)),
    ...reliedOn(IGNORED_SERVICE_FIELDS, service),
  ]);

export function ignoredPodFieldWarnings(path: string, spec: PodSpec): string[] {
  const fields = reliedOn(IGNORED_POD_FIELDS, spec);
  const missingVolumes = (spec.volumes ?? []).flatMap((volume, i) => {
    const source = Object.keys(volume).find((key) => !PROVIDED_VOLUMES.includes(key));
    return source
      ? `${path}.volumes[${i}]: kubedrill has no ${source} volumes, so a pod that mounts this one does not start`
      : [];
  });
  return [...ignoring(path, fields), ...missingVolumes];
}

/** Returns all the warnings for a write of a valid object. */
export function warningsFor(rules: KindRules, object: KubeObject, context: WriteContext): readonly string[] {
  const own = rules.warnings?.(object, context) ?? [];
  return rules.noEffect ? [...own, noEffect(`this ${object.kind}`, rules.noEffect)] : own;
}
