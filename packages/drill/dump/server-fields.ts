// Removes from a live object the fields that the API server and the controllers set.
import type { JsonObject } from "#kube/json";
import { containersIn, listAt, mappingAt, podSpecIn, textAt, valueAt } from "#kube/loose-json";
import { NOT_READY_TAINT, UNREACHABLE_TAINT } from "#kube/taints";
import { FOLDER_DRIVER, NO_PROVISIONER } from "#kube/volumes";
import { TEMPLATE_GENERATION, TOKEN_PATH } from "#kube/well-known";
import { LOOPBACK_PORTS_ANNOTATION } from "#pod-network/loopback-ports";
import { idOf } from "#record/record";
import { LAST_APPLIED } from "#record/redaction/sensitive-values";
import type { NameResolver } from "../objects/names.ts";
import type { WrittenObject } from "../objects/written-objects.ts";
import { isBuiltIn } from "./cluster-made.ts";

const CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class";

/** The keys, or key prefixes, of annotations that components set. */
const SERVER_ANNOTATIONS = [
  LAST_APPLIED,
  TEMPLATE_GENERATION,
  LOOPBACK_PORTS_ANNOTATION,
  "deployment.kubernetes.io/",
  "pv.kubernetes.io/",
  "volume.kubernetes.io/",
  "volume.beta.kubernetes.io/storage-provisioner",
  "batch.kubernetes.io/job-tracking",
  "batch.kubernetes.io/cronjob-scheduled-timestamp",
  "endpoints.kubernetes.io/last-change-trigger-time",
  "autoscaling.alpha.kubernetes.io/conditions",
  "autoscaling.alpha.kubernetes.io/current-metrics",
];

/** Metadata that is removed. Finalizers go too: their controllers will not run here, or will add them again. */
const SERVER_METADATA = ["creationTimestamp", "generation", "generateName", "selfLink", "finalizers"];

const JOB_LABELS = ["controller-uid", "job-name"].flatMap((key) => [key, `batch.kubernetes.io/${key}`]);

function remove(mapping: JsonObject, ...keys: string[]): void {
  for (const key of keys) delete mapping[key];
}

/** Removes entries from the mapping under `key`, and the mapping itself once it is empty. */
function removeEntries(holder: JsonObject, key: string, isRemoved: (key: string) => boolean): void {
  const mapping = mappingAt(holder, key);
  remove(mapping, ...Object.keys(mapping).filter(isRemoved));
  if (Object.keys(mapping).length === 0) remove(holder, key);
}

/** Removes items from the list under `key`, and the list itself once it is empty. */
function removeItems(holder: JsonObject, key: string, isRemoved: (item: JsonObject) => boolean): void {
  const kept = listAt(holder, key).filter((item) => !isRemoved(item));
  if (kept.length > 0) holder[key] = kept;
  else remove(holder, key);
}

function cleanMetadata(holder: JsonObject): void {
  const metadata = mappingAt(holder, "metadata");
  remove(holder, "status");
  remove(metadata, ...SERVER_METADATA);
  removeEntries(metadata, "annotations", (key) => SERVER_ANNOTATIONS.some((start) => key.startsWith(start)));
}

/** Removes allocated addresses and ports. `lastApplied` is the only record of which node ports the user chose. */
function cleanService(spec: JsonObject, lastApplied: string): void {
  if (spec.clusterIP !== "None") remove(spec, "clusterIP", "clusterIPs");
  remove(spec, "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort");
  const chosen = [...lastApplied.matchAll(/"nodePort": ?(\d+)/g)].map(([, port]) => Number(port));
  for (const port of listAt(spec, "ports")) {
    if (!chosen.includes(Number(port.nodePort))) remove(port, "nodePort");
  }
}

function cleanJob(job: JsonObject): void {
  const spec = mappingAt(job, "spec");
  if (spec.manualSelector === true) return;
  remove(spec, "selector");
  for (const metadata of [mappingAt(job, "metadata"), mappingAt(spec, "template.metadata")]) {
    removeEntries(metadata, "labels", (key) => JOB_LABELS.includes(key));
  }
}

/**
 * Removes what the scheduler and admission set, as admission would refuse some of it in a new pod. The tolerations of
 * 300 s come from plugin/pkg/admission/defaulttolerationseconds/admission.go.
 */
function cleanPod(spec: JsonObject): void {
  remove(spec, "nodeName", "priority", "preemptionPolicy", "overhead", "ephemeralContainers");
  const isToken = (item: JsonObject): boolean => /^kube-api-access-\w{5}$/.test(textAt(item, "name") ?? "");
  removeItems(spec, "volumes", isToken);
  for (const container of containersIn(spec)) {
    removeItems(container, "volumeMounts", (mount) => isToken(mount) && mount.mountPath === TOKEN_PATH);
  }
  removeItems(
    spec,
    "tolerations",
    ({ key, tolerationSeconds }) =>
      (key === NOT_READY_TAINT || key === UNREACHABLE_TAINT) && tolerationSeconds === 300,
  );
}

/** Frees a claim, or the template of one, from volumes and classes that the new cluster will not have. */
function cleanClaim(claim: JsonObject, kept: readonly WrittenObject[], names: NameResolver): void {
  const spec = mappingAt(claim, "spec");
  const metadata = mappingAt(claim, "metadata");
  cleanMetadata(claim);
  const volumes = kept.filter(({ kind }) => kind === "PersistentVolume");
  if (volumes.some(({ name }) => name === spec.volumeName)) return;
  const wanted = mappingAt(metadata, "annotations")[CLASS_ANNOTATION] ?? spec.storageClassName;
  const wasBound = Boolean(spec.volumeName);
  remove(spec, "volumeName");
  if (!wasBound && volumes.some(({ value }) => (textAt(value, "spec.storageClassName") ?? "") === wanted))
    return;
  // A claim with a selector is never provisioned.
  remove(spec, "selector");
  const exists =
    typeof wanted === "string" &&
    (names.isKnown(idOf("StorageClass", { name: wanted })) ||
      kept.some(({ kind, name }) => kind === "StorageClass" && name === wanted));
  if (exists) return;
  remove(spec, "storageClassName");
  removeEntries(metadata, "annotations", (key) => key === CLASS_ANNOTATION);
}

/** Gives the class kubedrill's own provisioner, as the old cluster's storage driver will not run. */
function cleanStorageClass(storageClass: JsonObject): void {
  if (storageClass.provisioner === NO_PROVISIONER || storageClass.provisioner === FOLDER_DRIVER) return;
  storageClass.provisioner = FOLDER_DRIVER;
  remove(storageClass, "parameters", "allowedTopologies", "mountOptions");
}

function cleanKind(object: JsonObject, kind: string, lastApplied: string): void {
  const spec = mappingAt(object, "spec");
  switch (kind) {
    case "Service":
      return cleanService(spec, lastApplied);
    case "Job":
      return cleanJob(object);
    case "Pod":
      return cleanPod(spec);
    case "StorageClass":
      return cleanStorageClass(object);
    case "PersistentVolume":
      return remove(mappingAt(spec, "claimRef"), "uid", "resourceVersion");
    case "ServiceAccount":
      return removeItems(object, "secrets", (secret) => /-token-\w{5}$/.test(textAt(secret, "name") ?? ""));
    case "Namespace":
      return remove(object, "spec");
  }
}

/** A copy of a live object as the user wrote it. `kept` holds all the objects that will be applied with it. */
export function withoutServerFields(
  { value, apiVersion, kind }: WrittenObject,
  kept: readonly WrittenObject[],
  names: NameResolver,
): JsonObject {
  const object = structuredClone(value);
  const lastApplied = mappingAt(object, "metadata.annotations")[LAST_APPLIED];
  cleanMetadata(object);
  if (!isBuiltIn(apiVersion)) return object;
  cleanKind(object, kind, typeof lastApplied === "string" ? lastApplied : "");
  for (const template of ["template", "jobTemplate", "jobTemplate.spec.template"]) {
    remove(mappingAt(object, `spec.${template}.metadata`), "creationTimestamp");
  }
  const claims = [
    ...(kind === "PersistentVolumeClaim" ? [object] : listAt(object, "spec.volumeClaimTemplates")),
    ...listAt(podSpecIn(kind, object), "volumes")
      .filter((volume) => valueAt(volume, "ephemeral"))
      .map((volume) => mappingAt(volume, "ephemeral.volumeClaimTemplate")),
  ];
  for (const claim of claims) cleanClaim(claim, kept, names);
  return object;
}
