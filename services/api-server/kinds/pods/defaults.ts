// Upstream: pkg/apis/core/v1/defaults.go.
import { podAmounts } from "#kube/pod-resources";
import { allContainers, isSidecar } from "#kube/pods";
import type {
  Container,
  DownwardAPIVolumeFile,
  HTTPGetAction,
  Mutable,
  Pod,
  PodSpec,
  PodTemplateSpec,
  Probe,
  Volume,
} from "#kube/types";
import { DEFAULT_SCHEDULER } from "#kube/well-known";
import { firstStated, formatAmount, isEmpty, roundUpResources } from "../quantities.ts";
import { setClaimSpecDefaults, setVolumeSourceDefaults } from "../storage/defaults.ts";
import { isPodLevel } from "../validation/resources.ts";

export const PROBES = ["livenessProbe", "readinessProbe", "startupProbe"] as const;
export const DEFAULT_FILE_MODE = 0o644;
const TAGGED_IMAGE =
  /^(?:[\w.-]+(?::\d+)?\/)?[a-z0-9][a-z0-9._/-]*(?::(\w[\w.-]{0,127}))?(@\w+:[0-9a-f]{32,})?$/;
/** Matches what cannot be an image's name: an image id, or a path with a part that starts or ends with a separator. */
const NOT_A_NAME = /^[0-9a-f]{64}$|^[^:@]*(?:(?:^|\/)[._/-]|[._/-](?:[/:@]|$))/;

/**
 * Returns the default pull policy: `Always` for the tag `latest`, stated or implied. A malformed name has no tag at
 * all.
 */
function pullPolicyFor(image = ""): "Always" | "IfNotPresent" {
  const match = TAGGED_IMAGE.exec(image);
  return match && !NOT_A_NAME.test(image) && (match[1] ?? match[2] ?? "latest") === "latest"
    ? "Always"
    : "IfNotPresent";
}

function setHttpDefaults(action: Mutable<HTTPGetAction> | undefined): void {
  if (!action) return;
  action.path ||= "/";
  action.scheme ||= "HTTP";
}

function setProbeDefaults(probe: Mutable<Probe> | undefined): void {
  if (!probe) return;
  probe.timeoutSeconds ||= 1;
  probe.periodSeconds ||= 10;
  probe.successThreshold ||= 1;
  probe.failureThreshold ||= 3;
  setHttpDefaults(probe.httpGet);
  if (probe.grpc) probe.grpc.service ??= "";
}

function setContainerDefaults(container: Mutable<Container>): void {
  container.imagePullPolicy ||= pullPolicyFor(container.image);
  container.terminationMessagePath ||= "/dev/termination-log";
  container.terminationMessagePolicy ||= "File";
  container.resources ??= {};
  roundUpResources(container.resources.limits, container.resources.requests);
  for (const port of container.ports ?? []) port.protocol ||= "TCP";
  for (const { valueFrom } of container.env ?? []) if (valueFrom) setReferenceDefaults(valueFrom);
  for (const probe of PROBES) setProbeDefaults(container[probe]);
  setHttpDefaults(container.lifecycle?.postStart?.httpGet);
  setHttpDefaults(container.lifecycle?.preStop?.httpGet);
}

function setReferenceDefaults({ fieldRef, resourceFieldRef }: Mutable<Partial<DownwardAPIVolumeFile>>): void {
  if (fieldRef) fieldRef.apiVersion ||= "v1";
  if (resourceFieldRef) resourceFieldRef.divisor ??= "0";
}

function setVolumeDefaults(volume: Mutable<Volume>): void {
  if (Object.keys(volume).every((field) => field === "name")) volume.emptyDir = {};
  for (const files of [volume.configMap, volume.secret, volume.downwardAPI, volume.projected]) {
    if (files) files.defaultMode ??= DEFAULT_FILE_MODE;
  }
  volume.downwardAPI?.items?.forEach(setReferenceDefaults);
  for (const { downwardAPI, serviceAccountToken } of volume.projected?.sources ?? []) {
    downwardAPI?.items?.forEach(setReferenceDefaults);
    if (serviceAccountToken) serviceAccountToken.expirationSeconds ??= 3600;
  }
  if (volume.image) volume.image.pullPolicy ||= pullPolicyFor(volume.image.reference);
  const claim = volume.ephemeral?.volumeClaimTemplate;
  if (claim) setClaimSpecDefaults((claim.spec ??= {}));
  setVolumeSourceDefaults(volume);
}

/** Drops the fields whose features are off by default, as Kubernetes 1.34 silently does. */
function dropAlphaFields(spec: Mutable<PodSpec>): void {
  delete spec.hostnameOverride;
  for (const container of allContainers(spec) as Mutable<Container>[]) {
    if (!isSidecar(container) || spec.containers.includes(container)) delete container.restartPolicy;
    delete container.restartPolicyRules;
    if (container.lifecycle?.stopSignal) {
      delete container.lifecycle.stopSignal;
      if (isEmpty(container.lifecycle)) delete container.lifecycle;
    }
    for (const { valueFrom } of container.env ?? []) delete valueFrom?.fileKeyRef;
  }
}

function setSpecDefaults(spec: Mutable<PodSpec>): void {
  spec.containers ??= [];
  dropAlphaFields(spec);
  spec.dnsPolicy ||= "ClusterFirst";
  spec.restartPolicy ||= "Always";
  spec.schedulerName ||= DEFAULT_SCHEDULER;
  spec.securityContext ??= {};
  spec.terminationGracePeriodSeconds ??= 30;
  const account = spec.serviceAccountName || spec.serviceAccount;
  if (account) spec.serviceAccountName = spec.serviceAccount = account;
  spec.initContainers?.forEach(setContainerDefaults);
  spec.containers.forEach(setContainerDefaults);
  spec.ephemeralContainers?.forEach(setContainerDefaults);
  spec.volumes?.forEach(setVolumeDefaults);
  roundUpResources(spec.overhead, spec.resources?.limits, spec.resources?.requests);
}

/** Sets a pod template's defaults. An absent template is created, so that validation can say what it lacks. */
export function withTemplateDefaults(template: Mutable<PodTemplateSpec> = {}): Mutable<PodTemplateSpec> {
  template.metadata ??= {};
  setSpecDefaults((template.spec ??= { containers: [] }));
  return template;
}

/** Gives a pod-level limit its implied request: what the containers ask for, or else the limit. */
function setPodLevelDefaults(spec: Mutable<PodSpec>): void {
  const { resources } = spec;
  if (!resources || (isEmpty(resources.limits) && isEmpty(resources.requests))) return;
  const ofContainers = (side: "requests" | "limits", wanted: RegExp): Record<string, string> =>
    Object.fromEntries(
      Object.entries(podAmounts({ containers: spec.containers, initContainers: spec.initContainers }, side))
        .filter(([name]) => wanted.test(name))
        .map(([name, amount]) => [name, formatAmount(name, amount)]),
    );
  const hugePages = Object.entries(ofContainers("limits", /^hugepages-/));
  const unrequested = hugePages.filter(([name]) => resources.requests?.[name] === undefined);
  const limits = firstStated(resources.limits, Object.fromEntries(unrequested));
  if (!limits) return;
  resources.limits = limits;
  const supported = Object.entries(limits).filter(([name]) => isPodLevel(name));
  resources.requests = firstStated(
    resources.requests,
    ofContainers("requests", /^(cpu|memory)$/),
    Object.fromEntries(supported),
  );
}

/** Sets a pod's defaults, which are those of a template and some more. */
export function setPodDefaults({ spec, status }: Mutable<Pod>): void {
  setSpecDefaults(spec);
  spec.enableServiceLinks ??= true;
  if ((spec.terminationGracePeriodSeconds ?? 0) < 0) spec.terminationGracePeriodSeconds = 1;
  for (const { resources, ports = [] } of allContainers(spec) as Mutable<Container>[]) {
    if (resources?.limits) resources.requests = { ...resources.limits, ...resources.requests };
    if (spec.hostNetwork) for (const port of ports) port.hostPort ||= port.containerPort;
  }
  setPodLevelDefaults(spec);

  if (status.podIP && status.podIPs?.[0]?.ip !== status.podIP) status.podIPs = [{ ip: status.podIP }];
  else if (status.podIPs?.[0]) status.podIP = status.podIPs[0].ip;
}
