// Warnings about fields that kubedrill stores without acting on, where that could change a result.
import { allContainers } from "#kube/pods";
import type { Container, KubeObject, PodSpec, ServiceSpec, Volume } from "#kube/types";
import { fieldsNeedingKernelRules } from "#pod-network/service-fields";
import type { Capabilities } from "#protocol/settings/isolation";
import type { KindRules, WriteContext } from "./kind-rules.ts";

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

/** The ignored fields of a pod's spec, by path, each with a test of whether a spec relies on it. */
const IGNORED_POD_FIELDS: Readonly<Record<string, (spec: PodSpec) => unknown>> = {
  hostPID: (spec) => spec.hostPID,
  hostIPC: (spec) => spec.hostIPC,
  resourceClaims: (spec) => spec.resourceClaims?.length,
  "containers[*].volumeDevices": inAnyContainer((c) => c.volumeDevices?.length),
};

const IGNORED_SERVICE_FIELDS: Readonly<Record<string, (spec: ServiceSpec) => unknown>> = {
  loadBalancerSourceRanges: (spec) => spec.loadBalancerSourceRanges?.length,
};

const reliedOn = <S>(fields: Readonly<Record<string, (spec: S) => unknown>>, spec: S): string[] =>
  Object.entries(fields).flatMap(([field, isSet]) => (isSet(spec) ? [field] : []));

/** Returns one warning for all the ignored fields of a spec. */
const ignoring = (path: string, fields: readonly string[]): string[] =>
  fields.length > 0 ? [`${path}: kubedrill ignores ${fields.join(", ")}`] : [];

export const noEffect = (subject: string, instead?: string): string =>
  `kubedrill stores ${subject} but does not act on it${instead ? `: ${instead}` : ""}`;

export const ignoredServiceFieldWarnings = (spec: ServiceSpec, { hasKernelRules }: Capabilities): string[] =>
  ignoring("spec", [
    ...(hasKernelRules ? [] : fieldsNeedingKernelRules(spec)),
    ...reliedOn(IGNORED_SERVICE_FIELDS, spec),
  ]);

export function ignoredPodFieldWarnings(path: string, spec: PodSpec): string[] {
  const fields = reliedOn(IGNORED_POD_FIELDS, spec);
  for (const [i, volume] of spec.volumes?.entries() ?? []) {
    const source = Object.keys(volume).find((key) => !PROVIDED_VOLUMES.includes(key));
    if (source) fields.push(`volumes[${i}].${source}`);
  }
  return ignoring(path, fields);
}

/** Returns all the warnings for a write of a valid object. */
export function warningsFor(rules: KindRules, object: KubeObject, context: WriteContext): readonly string[] {
  const own = rules.warnings?.(object, context) ?? [];
  return rules.noEffect ? [...own, noEffect(`this ${object.kind}`, rules.noEffect)] : own;
}
