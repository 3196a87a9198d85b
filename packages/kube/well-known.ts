// Kubernetes' names and numbers that one component writes and another reads.

export const TEMPLATE_HASH_LABEL = "pod-template-hash";
export const REVISION_LABEL = "controller-revision-hash";
export const SERVICE_NAME_LABEL = "kubernetes.io/service-name";

export const REVISION_ANNOTATION = "deployment.kubernetes.io/revision";
export const TEMPLATE_GENERATION = "deprecated.daemonset.template.generation";
export const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";

export const ORPHAN_FINALIZER = "orphan";
export const FOREGROUND_FINALIZER = "foregroundDeletion";
export const NAMESPACE_FINALIZER = "kubernetes";

export const TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount";
export const ROOT_CA_NAME = "kube-root-ca.crt";

export const CLUSTER_CRITICAL_PRIORITY = 2_000_000_000;
export const NODE_CRITICAL_PRIORITY = 2_000_001_000;

export const DEFAULT_SCHEDULER = "default-scheduler";

/** The characters of generated names. It has no vowels and no look-alikes, so that a name spells no word. */
export const NAME_ALPHABET = "bcdfghjklmnpqrstvwxz2456789";

/** The statuses that a node which shuts down gives pods. Upstream: pkg/kubelet/nodeshutdown/nodeshutdown_manager.go. */
export const NODE_SHUTDOWN = {
  terminated: { reason: "Terminated", message: "Pod was terminated in response to imminent node shutdown." },
  rejected: { reason: "NodeShutdown", message: "Pod was rejected as the node is shutting down." },
  /** The message of the Node's Ready condition. */
  notReady: "node is shutting down",
} as const;
