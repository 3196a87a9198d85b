// Upstream: staging/src/k8s.io/pod-security-admission/admission/admission.go.
import type { Logger } from "pino";
import { groupBy } from "#base/collections";
import { sameJson } from "#kube/meta";
import { withEphemeralContainers } from "#kube/pods";
import { namespaces, pods } from "#kube/resources";
import type { CronJob, Deployment, KubeObject, Labels, Pod, PodTemplate, PodTemplateSpec } from "#kube/types";
import { invalidObject } from "../../errors/api-errors.ts";
import { logAudit } from "../audit.ts";
import { isWriteOf, refusal, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";
import { formatStandard, isStricter, LABEL_PREFIX, policyOf } from "../pod-security/labels.ts";
import { violationsOf, type Standard } from "../pod-security/standards.ts";

const MAX_CHECKED_PODS = 3000;
const CHECKED_POD_SUBRESOURCES = ["", "ephemeralcontainers"];

const inSpec = (object: KubeObject): PodTemplateSpec | undefined => (object as Deployment).spec.template;

/** Finds the pod, or the pod template, in an object of each resource that has one. */
const TEMPLATES = new Map<string, (object: KubeObject) => PodTemplateSpec | undefined>([
  ["pods", (pod) => pod],
  ["podtemplates", (object) => (object as PodTemplate).template],
  ["replicationcontrollers", inSpec],
  ["replicasets.apps", inSpec],
  ["deployments.apps", inSpec],
  ["statefulsets.apps", inSpec],
  ["daemonsets.apps", inSpec],
  ["jobs.batch", inSpec],
  ["cronjobs.batch", (object) => (object as CronJob).spec.jobTemplate.spec?.template],
]);

function hasPolicy(labels: Labels | undefined): boolean {
  for (const key in labels) if (key.startsWith(LABEL_PREFIX)) return true;
  return false;
}

function describeViolations(standard: Standard, { metadata, spec }: PodTemplateSpec): string | undefined {
  const violations = spec ? violationsOf(standard, metadata, spec) : [];
  if (violations.length === 0) return undefined;
  const list = violations.map(({ reason, detail }) => `${reason} (${detail})`).join(", ");
  return `PodSecurity "${formatStandard(standard)}": ${list}`;
}

const imagesOf = ({ spec }: Pod): unknown[] => withEphemeralContainers(spec).map(({ image }) => image);

function checkTemplate(attributes: ObjectAttributes, log: Logger): void {
  const { resource, namespace, object, oldObject, context, external } = attributes;
  const labels = context.get(namespaces, undefined, namespace)?.metadata.labels;
  if (!hasPolicy(labels)) return;
  const isPod = resource.id === pods.id;
  // A pod that the policy would refuse can still be relabelled, and lose its finalizers.
  if (isPod && oldObject && sameJson(imagesOf(object as Pod), imagesOf(oldObject as Pod))) return;

  const template = TEMPLATES.get(resource.id)?.(object) ?? {};
  const { enforce, audit, warn } = policyOf(labels);
  const audited = describeViolations(audit, template);
  if (audited) logAudit(log, attributes, { [`${LABEL_PREFIX}audit-violations`]: `would violate ${audited}` });
  const enforced = isPod && describeViolations(enforce, template);
  if (enforced) throw refusal(attributes, `violates ${enforced}`);
  const warned = describeViolations(warn, template);
  if (warned) external.warn(`would violate ${warned}`);
}

/** Returns the warnings about a namespace's pods that a new standard would refuse. They keep running. */
function existingPodWarnings(namespace: string, standard: Standard, all: readonly Pod[]): string[] {
  const checked = all.slice(0, MAX_CHECKED_PODS);
  const byReasons = groupBy(checked, ({ metadata, spec }) =>
    violationsOf(standard, metadata, spec)
      .map(({ reason }) => reason)
      .join(", "),
  );
  byReasons.delete("");
  const lines = [...byReasons].map(([reasons, alike]) => {
    const [first, ...others] = alike.map(({ metadata }) => metadata.name).sort();
    const more =
      others.length > 0 ? ` (and ${others.length} other ${others.length > 1 ? "pods" : "pod"})` : "";
    return `${first}${more}: ${reasons}`;
  });
  const headings = [
    checked.length < all.length &&
      `new PodSecurity enforce level only checked against the first ${checked.length} of ${all.length} existing pods`,
    lines.length > 0 &&
      `existing pods in namespace "${namespace}" violate the new PodSecurity enforce level "${formatStandard(standard)}"`,
  ];
  return [...headings.filter((heading) => heading !== false), ...lines.sort()];
}

function checkNamespace({ name, object, oldObject, context, external }: ObjectAttributes): void {
  const { enforce, errors } = policyOf(object.metadata.labels);
  const before = oldObject && policyOf(oldObject.metadata.labels);
  if (errors.length > 0 && !sameJson(errors, before?.errors)) throw invalidObject(namespaces, name, errors);
  if (!before || enforce.level === "privileged") return;
  if (enforce.minor === before.enforce.minor && !isStricter(enforce.level, before.enforce.level)) return;
  for (const warning of existingPodWarnings(name, enforce, context.list(pods, name))) external.warn(warning);
}

/** Holds pods to the Pod Security Standards that their namespace's labels name, and warns of workloads that break them. */
export const podSecurity = (log: Logger): AdmissionPlugin<ObjectAttributes> => ({
  name: "PodSecurity",
  handles: (attributes) =>
    isWriteOf(attributes, namespaces, "CREATE", "UPDATE") ||
    (attributes.operation !== "DELETE" &&
      CHECKED_POD_SUBRESOURCES.includes(attributes.subresource) &&
      TEMPLATES.has(attributes.resource.id)),
  validate: (attributes) =>
    attributes.resource.id === namespaces.id ? checkNamespace(attributes) : checkTemplate(attributes, log),
});
