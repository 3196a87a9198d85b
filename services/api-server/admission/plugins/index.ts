import type { ComponentDeps } from "#base/component-deps";
import type { WatchCache } from "../../storage/watch-cache.ts";
import type { AdmissionPlugin } from "../plugin.ts";
import { defaultIngressClass } from "./default-ingress-class.ts";
import { defaultStorageClass } from "./default-storage-class.ts";
import { defaultTolerationSeconds } from "./default-toleration-seconds.ts";
import { definitionLifecycle } from "./definition-lifecycle.ts";
import { limitRanger } from "./limit-ranger.ts";
import { namespaceLifecycle } from "./namespace-lifecycle.ts";
import { persistentVolumeClaimResize } from "./persistent-volume-claim-resize.ts";
import { podSecurity } from "./pod-security.ts";
import { priority } from "./priority.ts";
import { resourceQuota } from "./resource-quota.ts";
import { runtimeClass } from "./runtime-class.ts";
import { serviceAccount } from "./service-account.ts";
import { storageObjectInUseProtection } from "./storage-object-in-use-protection.ts";
import { taintNodesByCondition } from "./taint-nodes-by-condition.ts";
import { verticalPodAutoscaler } from "./vertical-pod-autoscaler.ts";

/**
 * Returns the built-in admission plugins of one API server, in the order of `AllOrderedPlugins` in
 * pkg/kubeapiserver/options/plugins.go.
 */
export const defaultAdmissionPlugins = (
  cache: Pick<WatchCache, "collection">,
  { clock, log }: Pick<ComponentDeps, "clock" | "log">,
): AdmissionPlugin[] => [
  namespaceLifecycle,
  definitionLifecycle,
  limitRanger,
  serviceAccount,
  taintNodesByCondition,
  podSecurity(log),
  priority,
  defaultTolerationSeconds,
  defaultStorageClass,
  storageObjectInUseProtection,
  persistentVolumeClaimResize,
  runtimeClass,
  defaultIngressClass,
  // In Kubernetes this is a webhook, so it has the place of MutatingAdmissionWebhook.
  verticalPodAutoscaler,
  resourceQuota(cache, clock),
];
