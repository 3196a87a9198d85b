import type * as kube from "./types.ts";

/** A resource of the API, such as `pods`, typed by the objects that it holds. */
export interface Resource<T = kube.KubeObject> {
  /** The name as kubectl qualifies it: `pods`, `deployments.apps`. */
  readonly id: string;
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** A marker that carries the type of the objects. It is never set. */
  readonly holds?: T;
}

export const groupOf = (apiVersion: string): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));

export const apiVersionOf = ({ group, version }: Readonly<Record<"group" | "version", string>>): string =>
  group ? `${group}/${version}` : version;

export function defineResource<T = kube.KubeObject>(
  apiVersion: string,
  kind: string,
  plural: string,
  scope: "Namespaced" | "Cluster" = "Namespaced",
): Resource<T> {
  const group = groupOf(apiVersion);
  return { id: group ? `${plural}.${group}` : plural, apiVersion, kind, namespaced: scope === "Namespaced" };
}

const ADMISSION = "admissionregistration.k8s.io/v1";

export const configMaps = defineResource<kube.ConfigMap>("v1", "ConfigMap", "configmaps");
export const endpoints = defineResource<kube.Endpoints>("v1", "Endpoints", "endpoints");
export const events = defineResource<kube.Event>("v1", "Event", "events");
export const limitRanges = defineResource<kube.LimitRange>("v1", "LimitRange", "limitranges");
export const namespaces = defineResource<kube.Namespace>("v1", "Namespace", "namespaces", "Cluster");
export const nodes = defineResource<kube.Node>("v1", "Node", "nodes", "Cluster");
export const persistentVolumeClaims = defineResource<kube.PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
);
export const persistentVolumes = defineResource<kube.PersistentVolume>(
  "v1",
  "PersistentVolume",
  "persistentvolumes",
  "Cluster",
);
export const pods = defineResource<kube.Pod>("v1", "Pod", "pods");
export const replicationControllers = defineResource<kube.ReplicationController>(
  "v1",
  "ReplicationController",
  "replicationcontrollers",
);
export const resourceQuotas = defineResource<kube.ResourceQuota>("v1", "ResourceQuota", "resourcequotas");
export const secrets = defineResource<kube.Secret>("v1", "Secret", "secrets");
export const serviceAccounts = defineResource<kube.ServiceAccount>("v1", "ServiceAccount", "serviceaccounts");
export const services = defineResource<kube.Service>("v1", "Service", "services");
export const controllerRevisions = defineResource<kube.ControllerRevision>(
  "apps/v1",
  "ControllerRevision",
  "controllerrevisions",
);
export const daemonSets = defineResource<kube.DaemonSet>("apps/v1", "DaemonSet", "daemonsets");
export const customResourceDefinitions = defineResource<kube.CustomResourceDefinition>(
  "apiextensions.k8s.io/v1",
  "CustomResourceDefinition",
  "customresourcedefinitions",
  "Cluster",
);
export const deployments = defineResource<kube.Deployment>("apps/v1", "Deployment", "deployments");
export const replicaSets = defineResource<kube.ReplicaSet>("apps/v1", "ReplicaSet", "replicasets");
export const statefulSets = defineResource<kube.StatefulSet>("apps/v1", "StatefulSet", "statefulsets");
export const horizontalPodAutoscalers = defineResource<kube.HorizontalPodAutoscaler>(
  "autoscaling/v2",
  "HorizontalPodAutoscaler",
  "horizontalpodautoscalers",
);
export const mutatingWebhookConfigurations = defineResource<kube.MutatingWebhookConfiguration>(
  ADMISSION,
  "MutatingWebhookConfiguration",
  "mutatingwebhookconfigurations",
  "Cluster",
);
export const validatingWebhookConfigurations = defineResource<kube.ValidatingWebhookConfiguration>(
  ADMISSION,
  "ValidatingWebhookConfiguration",
  "validatingwebhookconfigurations",
  "Cluster",
);
export const validatingAdmissionPolicies = defineResource<kube.ValidatingAdmissionPolicy>(
  ADMISSION,
  "ValidatingAdmissionPolicy",
  "validatingadmissionpolicies",
  "Cluster",
);
export const validatingAdmissionPolicyBindings = defineResource<kube.ValidatingAdmissionPolicyBinding>(
  ADMISSION,
  "ValidatingAdmissionPolicyBinding",
  "validatingadmissionpolicybindings",
  "Cluster",
);
export const apiServices = defineResource<kube.APIService>(
  "apiregistration.k8s.io/v1",
  "APIService",
  "apiservices",
  "Cluster",
);
export const runtimeClasses = defineResource<kube.RuntimeClass>(
  "node.k8s.io/v1",
  "RuntimeClass",
  "runtimeclasses",
  "Cluster",
);
export const cronJobs = defineResource<kube.CronJob>("batch/v1", "CronJob", "cronjobs");
export const jobs = defineResource<kube.Job>("batch/v1", "Job", "jobs");
export const leases = defineResource<kube.Lease>("coordination.k8s.io/v1", "Lease", "leases");
export const endpointSlices = defineResource<kube.EndpointSlice>(
  "discovery.k8s.io/v1",
  "EndpointSlice",
  "endpointslices",
);
export const ingresses = defineResource<kube.Ingress>("networking.k8s.io/v1", "Ingress", "ingresses");
export const ingressClasses = defineResource<kube.IngressClass>(
  "networking.k8s.io/v1",
  "IngressClass",
  "ingressclasses",
  "Cluster",
);
export const networkPolicies = defineResource<kube.NetworkPolicy>(
  "networking.k8s.io/v1",
  "NetworkPolicy",
  "networkpolicies",
);
export const podDisruptionBudgets = defineResource<kube.PodDisruptionBudget>(
  "policy/v1",
  "PodDisruptionBudget",
  "poddisruptionbudgets",
);
export const priorityClasses = defineResource<kube.PriorityClass>(
  "scheduling.k8s.io/v1",
  "PriorityClass",
  "priorityclasses",
  "Cluster",
);
export const storageClasses = defineResource<kube.StorageClass>(
  "storage.k8s.io/v1",
  "StorageClass",
  "storageclasses",
  "Cluster",
);
export const volumeAttachments = defineResource<kube.VolumeAttachment>(
  "storage.k8s.io/v1",
  "VolumeAttachment",
  "volumeattachments",
  "Cluster",
);

// Metrics are computed on request, so they can be read and listed, but not watched.
export const podMetrics = defineResource<kube.PodMetrics>("metrics.k8s.io/v1beta1", "PodMetrics", "pods");
export const nodeMetrics = defineResource<kube.NodeMetrics>(
  "metrics.k8s.io/v1beta1",
  "NodeMetrics",
  "nodes",
  "Cluster",
);

/** A resource that the API server serves, in its preferred version. */
export interface ServedResource extends Resource {
  readonly verbs: readonly string[];
  readonly subresources: readonly string[];
  /** Set on an entry that stands for a whole aggregated API, whose server does not say what resources it has. */
  readonly isUndiscovered?: true;
}

/** Discovery for components: listing this gives what the server serves. Not part of the HTTP API. */
export const servedResources = defineResource<ServedResource>(
  "kubedrill.dev/v1",
  "ServedResource",
  "served",
  "Cluster",
);
