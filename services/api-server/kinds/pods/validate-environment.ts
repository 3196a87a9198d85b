// Upstream: pkg/apis/core/validation/validation.go.
import type {
  Container,
  EnvFromSource,
  EnvVar,
  ObjectFieldSelector,
  ResourceFieldSelector,
} from "#kube/types";
import { invalid, required, unsupported } from "../../errors/field-errors.ts";
import { each, fieldsSet, formatted, oneOf, requiredFormat, type Errors } from "../validation/fields.ts";
import { configKey, dnsSubdomain, qualifiedName, variableName } from "../validation/formats.ts";

const METADATA_FIELDS = ["metadata.name", "metadata.namespace", "metadata.uid"];
export const VOLUME_FIELDS = ["metadata.annotations", "metadata.labels", ...METADATA_FIELDS];
const ENV_FIELDS = [
  ...METADATA_FIELDS,
  "spec.nodeName",
  "spec.serviceAccountName",
  "status.hostIP",
  "status.hostIPs",
  "status.podIP",
  "status.podIPs",
];
const POD_FIELDS = [
  ...VOLUME_FIELDS,
  ...ENV_FIELDS,
  "spec.restartPolicy",
  "spec.schedulerName",
  "status.phase",
];
const RESOURCE_FIELDS = ["limits", "requests"].flatMap((side) =>
  ["cpu", "ephemeral-storage", "memory"].map((name) => `${side}.${name}`),
);
const CPU_DIVISORS = ["1m", "1"];
const BYTE_DIVISORS = "1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei".split(" ");

export function* checkFieldRef(
  path: string,
  { fieldPath }: ObjectFieldSelector,
  allowed: readonly string[],
): Errors {
  const key = /^metadata\.(?:labels|annotations)\['(.*)'\]$/.exec(fieldPath ?? "")?.[1];
  if (!fieldPath) yield required(`${path}.fieldPath`);
  else if (key !== undefined) yield* formatted(path, key, (text) => qualifiedName(text.toLowerCase()));
  else if (POD_FIELDS.includes(fieldPath)) yield* oneOf(`${path}.fieldPath`, fieldPath, allowed);
  else {
    const why = `error converting fieldPath: field label not supported: ${fieldPath}`;
    yield invalid(`${path}.fieldPath`, fieldPath, why);
  }
}

export function* checkResourceRef(path: string, { resource, divisor = "0" }: ResourceFieldSelector): Errors {
  if (!resource) yield required(`${path}.resource`);
  else if (!RESOURCE_FIELDS.includes(resource) && !/^(limits|requests)\.hugepages-/.test(resource)) {
    yield unsupported(`${path}.resource`, resource, RESOURCE_FIELDS);
  } else if (divisor !== "0") {
    const isCpu = resource.endsWith(".cpu");
    if ((isCpu ? CPU_DIVISORS : BYTE_DIVISORS).includes(divisor)) return;
    const allowed = isCpu ? CPU_DIVISORS.join(" and ") : BYTE_DIVISORS.join(", ");
    const name = resource.slice(resource.indexOf(".") + 1);
    yield invalid(
      `${path}.divisor`,
      resource,
      `only divisor's values ${allowed} are supported with the ${name} resource`,
    );
  }
}

function* checkVariable(at: string, { name, value, valueFrom }: EnvVar): Errors {
  yield* requiredFormat(`${at}.name`, name, variableName);
  if (!valueFrom) return;
  const path = `${at}.valueFrom`;
  if (valueFrom.fieldRef) yield* checkFieldRef(`${path}.fieldRef`, valueFrom.fieldRef, ENV_FIELDS);
  if (valueFrom.resourceFieldRef)
    yield* checkResourceRef(`${path}.resourceFieldRef`, valueFrom.resourceFieldRef);
  for (const source of fieldsSet(valueFrom, ["configMapKeyRef", "secretKeyRef"])) {
    yield* formatted(`${path}.${source}.name`, valueFrom[source]?.name ?? "", dnsSubdomain);
    yield* requiredFormat(`${path}.${source}.key`, valueFrom[source]?.key, configKey);
  }
  const sources = fieldsSet(valueFrom, ["fieldRef", "resourceFieldRef", "configMapKeyRef", "secretKeyRef"]);
  if (sources.length === 0) {
    yield invalid(
      path,
      "",
      "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`",
    );
  } else if (value) yield invalid(path, "", "may not be specified when `value` is not empty");
  else if (sources.length > 1)
    yield invalid(path, "", "may not have more than one field specified at a time");
}

function* checkSource(listPath: string, path: string, source: EnvFromSource): Errors {
  yield* formatted(`${path}.prefix`, source.prefix, variableName);
  const refs = fieldsSet(source, ["configMapRef", "secretRef"]);
  for (const ref of refs) yield* requiredFormat(`${path}.${ref}.name`, source[ref]?.name, dnsSubdomain);
  if (refs.length === 0) yield invalid(listPath, "", "must specify one of: `configMapRef` or `secretRef`");
  if (refs.length > 1) yield invalid(listPath, "", "may not have more than one field specified at a time");
}

export function* checkEnvironment(path: string, { env, envFrom }: Container): Errors {
  yield* each(`${path}.env`, env, checkVariable);
  yield* each(`${path}.envFrom`, envFrom, (at, source) => checkSource(`${path}.envFrom`, at, source));
}
