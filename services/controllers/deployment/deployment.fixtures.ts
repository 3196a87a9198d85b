import { controlledBy } from "#kube/meta";
import { storedObject } from "#kube/objects.fixtures";
import { deployments, replicaSets } from "#kube/resources";

export const templateOf = (version, labels = {}) => ({
  metadata: { labels: { app: "web", ...labels } },
  spec: { containers: [{ name: "app", image: `web:${version}` }] },
});

export const rolling = (maxSurge, maxUnavailable) => ({
  type: "RollingUpdate",
  rollingUpdate: { maxSurge, maxUnavailable },
});

export function aDeployment({ version = 1, metadata = {}, status = {}, ...spec } = {}) {
  return storedObject(deployments, "web", {
    metadata,
    status,
    spec: {
      replicas: 3,
      selector: { matchLabels: { app: "web" } },
      strategy: rolling("25%", "25%"),
      progressDeadlineSeconds: 600,
      revisionHistoryLimit: 10,
      template: templateOf(version),
      ...spec,
    },
  });
}

/**
 * A ReplicaSet named `v1`, `v2` and so on, with that revision. `scaledFor` is the Deployment's size and surge
 * limit when it was last scaled.
 */
export function aRevision(
  version,
  replicas,
  available = replicas,
  { scaledFor = [], status = {}, metadata = {} } = {},
) {
  const template = templateOf(version, { "pod-template-hash": `v${version}` });
  const [desired, max] = scaledFor;
  return storedObject(replicaSets, `v${version}`, {
    metadata: {
      labels: template.metadata.labels,
      ownerReferences: [controlledBy(aDeployment())],
      annotations: {
        "deployment.kubernetes.io/revision": String(version),
        ...(desired && {
          "deployment.kubernetes.io/desired-replicas": String(desired),
          "deployment.kubernetes.io/max-replicas": String(max),
        }),
      },
      ...metadata,
    },
    spec: { replicas, selector: { matchLabels: template.metadata.labels }, template },
    status: {
      replicas,
      readyReplicas: available,
      availableReplicas: available,
      observedGeneration: 1,
      ...status,
    },
  });
}
