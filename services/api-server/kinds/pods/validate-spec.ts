// Upstream: pkg/apis/core/validation/validation.go.
import type { PodSpec, PodTemplateSpec } from "#kube/types";
import { DELETION_COST } from "#kube/well-known";
import { forbidden, invalid, required } from "../../errors/field-errors.ts";
import { each, formatted, inRange, oneOf, unique, type Errors } from "../validation/fields.ts";
import { dnsLabel, dnsSubdomain, ipAddress, qualifiedName, searchDomain } from "../validation/formats.ts";
import { checkAnnotations, checkLabels } from "../validation/labels.ts";
import { checkContainers, MAX_INT32 } from "./validate-containers.ts";
import { checkAffinity, checkSpread, checkToleration } from "./validate-placement.ts";
import { checkPodResources, checkRequirements } from "./validate-resources.ts";
import { checkPodSecurityContext } from "./validate-security.ts";
import { checkVolumes } from "./validate-volumes.ts";

const MAX_NAMESERVERS = 3;

function* checkHostNamespaces(path: string, spec: PodSpec): Errors {
  if (spec.shareProcessNamespace && spec.hostPID) {
    yield invalid(
      `${path}.shareProcessNamespace`,
      true,
      "ShareProcessNamespace and HostPID cannot both be enabled",
    );
  }
  if (!spec.hostNetwork) return;
  yield* each(`${path}.containers`, spec.containers, (containerPath, { ports }) =>
    each(`${containerPath}.ports`, ports, function* (at, { hostPort, containerPort }) {
      if (!hostPort || hostPort === containerPort) return;
      yield invalid(`${at}.hostPort`, hostPort, "must match `containerPort` when `hostNetwork` is true");
    }),
  );
}

function* checkDns(specPath: string, { dnsPolicy, dnsConfig }: PodSpec): Errors {
  const path = `${specPath}.dnsConfig`;
  const servers = dnsConfig?.nameservers ?? [];
  yield* each(`${path}.searches`, dnsConfig?.searches, (at, domain) => formatted(at, domain, searchDomain));
  if (dnsPolicy === "None" && !dnsConfig)
    yield required(path, "must provide `dnsConfig` when `dnsPolicy` is None");
  else if (dnsPolicy === "None" && servers.length === 0) {
    yield required(
      `${path}.nameservers`,
      "must provide at least one DNS nameserver when `dnsPolicy` is None",
    );
  }
  if (servers.length > MAX_NAMESERVERS) {
    yield invalid(`${path}.nameservers`, servers, `must not have more than ${MAX_NAMESERVERS} nameservers`);
  }
  yield* each(`${path}.nameservers`, servers, (at, ip) => formatted(at, ip, ipAddress));
}

export function* checkPodSpec(path: string, spec: PodSpec): Errors {
  const volumes = new Set<string>();
  const gates = new Set();
  yield* checkVolumes(`${path}.volumes`, spec.volumes, volumes);
  yield* checkContainers(path, spec, volumes);
  yield* checkPodResources(path, spec);
  yield* checkHostNamespaces(path, spec);
  yield* oneOf(`${path}.restartPolicy`, spec.restartPolicy, ["Always", "OnFailure", "Never"]);
  yield* oneOf(`${path}.dnsPolicy`, spec.dnsPolicy, [
    "ClusterFirstWithHostNet",
    "ClusterFirst",
    "Default",
    "None",
  ]);
  yield* checkLabels(`${path}.nodeSelector`, spec.nodeSelector);
  yield* checkPodSecurityContext(path, spec);
  yield* checkAffinity(`${path}.affinity`, spec.affinity);
  yield* checkDns(path, spec);
  yield* each(`${path}.readinessGates`, spec.readinessGates, (at, { conditionType = "" }) =>
    formatted(`${at}.conditionType`, conditionType, qualifiedName),
  );
  yield* each(`${path}.schedulingGates`, spec.schedulingGates, (at, { name = "" }) => [
    ...formatted(at, name, qualifiedName),
    ...unique(at, name, gates),
  ]);
  yield* checkSpread(`${path}.topologySpreadConstraints`, spec.topologySpreadConstraints);
  yield* formatted(`${path}.serviceAccountName`, spec.serviceAccountName, dnsSubdomain);
  yield* formatted(`${path}.nodeName`, spec.nodeName, dnsSubdomain);
  yield* inRange(`${path}.activeDeadlineSeconds`, spec.activeDeadlineSeconds, 1, MAX_INT32);
  yield* formatted(`${path}.hostname`, spec.hostname, dnsLabel);
  yield* formatted(`${path}.subdomain`, spec.subdomain, dnsLabel);
  yield* each(`${path}.tolerations`, spec.tolerations, checkToleration);
  yield* each(`${path}.hostAliases`, spec.hostAliases, function* (at, { ip = "", hostnames }) {
    yield* formatted(`${at}.ip`, ip, ipAddress);
    yield* each(`${at}.hostnames`, hostnames, (nameAt, name) => formatted(nameAt, name, dnsSubdomain));
  });
  yield* formatted(`${path}.priorityClassName`, spec.priorityClassName, dnsSubdomain);
  yield* formatted(`${path}.runtimeClassName`, spec.runtimeClassName, dnsSubdomain);
  yield* oneOf(`${path}.preemptionPolicy`, spec.preemptionPolicy, ["PreemptLowerPriority", "Never"]);
  yield* checkRequirements(`${path}.overhead`, { limits: spec.overhead });
  yield* oneOf(`${path}.os`, spec.os?.name, ["linux", "windows"]);
}

export function* checkPodAnnotations(
  path: string,
  annotations: Readonly<Record<string, string>> = {},
): Errors {
  const cost = annotations[DELETION_COST];
  if (cost === undefined || (/^(0|-?[1-9]\d*)$/.test(cost) && (Number(cost) | 0) === Number(cost))) return;
  yield invalid(`${path}[${DELETION_COST}]`, cost, "must be a 32bit integer");
}

export function* checkPodTemplate(
  path: string,
  { metadata, spec = { containers: [] } }: PodTemplateSpec = {},
): Errors {
  yield* checkLabels(`${path}.labels`, metadata?.labels);
  yield* checkAnnotations(`${path}.annotations`, metadata?.annotations);
  yield* checkPodAnnotations(`${path}.annotations`, metadata?.annotations);
  yield* checkPodSpec(`${path}.spec`, spec);
  if (spec.ephemeralContainers?.length) {
    yield forbidden(`${path}.spec.ephemeralContainers`, "ephemeral containers not allowed in pod template");
  }
}
