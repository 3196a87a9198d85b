// Upstream: pkg/apis/apps/v1/defaults.go and pkg/apis/core/v1/defaults.go.
import type {
  DaemonSet,
  Deployment,
  Mutable,
  ReplicaSet,
  ReplicationController,
  StatefulSet,
} from "#kube/types";
import { withTemplateDefaults } from "../pods/defaults.ts";
import { isEmpty } from "../quantities.ts";
import { setClaimDefaults } from "../storage/defaults.ts";

const REVISION_HISTORY_LIMIT = 10;

export function setReplicaSetDefaults({ spec }: Mutable<ReplicaSet>): void {
  spec.replicas ??= 1;
  spec.template = withTemplateDefaults(spec.template);
}

export function setReplicationControllerDefaults({ metadata, spec }: Mutable<ReplicationController>): void {
  spec.replicas ??= 1;
  if (!spec.template) return;
  const labels = withTemplateDefaults(spec.template).metadata?.labels;
  if (labels && isEmpty(spec.selector)) spec.selector = { ...labels };
  if (labels && isEmpty(metadata.labels)) metadata.labels = { ...labels };
}

export function setDeploymentDefaults({ spec }: Mutable<Deployment>): void {
  spec.replicas ??= 1;
  spec.revisionHistoryLimit ??= REVISION_HISTORY_LIMIT;
  spec.progressDeadlineSeconds ??= 600;
  spec.template = withTemplateDefaults(spec.template);
  const strategy = (spec.strategy ??= {});
  strategy.type ||= "RollingUpdate";
  if (strategy.type !== "RollingUpdate") return;
  strategy.rollingUpdate = { maxUnavailable: "25%", maxSurge: "25%", ...strategy.rollingUpdate };
}

export function setDaemonSetDefaults({ spec }: Mutable<DaemonSet>): void {
  spec.revisionHistoryLimit ??= REVISION_HISTORY_LIMIT;
  spec.template = withTemplateDefaults(spec.template);
  const strategy = (spec.updateStrategy ??= {});
  strategy.type ||= "RollingUpdate";
  if (strategy.type !== "RollingUpdate") return;
  strategy.rollingUpdate = { maxUnavailable: 1, maxSurge: 0, ...strategy.rollingUpdate };
}

export function setStatefulSetDefaults({ spec }: Mutable<StatefulSet>): void {
  spec.replicas ??= 1;
  spec.serviceName ??= "";
  spec.revisionHistoryLimit ??= REVISION_HISTORY_LIMIT;
  spec.podManagementPolicy ||= "OrderedReady";
  spec.template = withTemplateDefaults(spec.template);
  spec.persistentVolumeClaimRetentionPolicy = {
    whenDeleted: "Retain",
    whenScaled: "Retain",
    ...spec.persistentVolumeClaimRetentionPolicy,
  };
  for (const claim of spec.volumeClaimTemplates ?? []) {
    setClaimDefaults(Object.assign(claim, { apiVersion: "v1", kind: "PersistentVolumeClaim" }));
  }
  const strategy = (spec.updateStrategy ??= {});
  if (!strategy.type) {
    strategy.type = "RollingUpdate";
    strategy.rollingUpdate ??= {};
  }
  if (strategy.type === "RollingUpdate" && strategy.rollingUpdate) strategy.rollingUpdate.partition ??= 0;
}
