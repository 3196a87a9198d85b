import { aNode, aPod, storedObject } from "#kube/objects.fixtures";
import { deployments, replicaSets } from "#kube/resources";
import { PageModel } from "./page-model.ts";
import { deploymentSummary, nodeSummary, podSummary, replicaSetSummary } from "./summaries.ts";

const ownedBy = (kind, name) => [{ kind, name, controller: true }];

export const WEB = "Deployment/default/web";

export const webPod = (name, nodeName, status = {}) =>
  podSummary(
    aPod(name, {
      metadata: { ownerReferences: ownedBy("ReplicaSet", "web-a") },
      spec: {
        nodeName,
        containers: [{ name: "app", resources: { requests: { cpu: "10m", memory: "1Mi" } } }],
      },
      status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }], ...status },
    }),
  );

export const webSet = (revision) =>
  replicaSetSummary(
    storedObject(replicaSets, "web-a", {
      metadata: {
        ownerReferences: ownedBy("Deployment", "web"),
        annotations: { "deployment.kubernetes.io/revision": String(revision) },
      },
    }),
  );

/** A model with one Deployment, whose pods are spread evenly. Nodes after the third are hollow. */
export function aPageModel({ nodes, pods }) {
  const model = new PageModel();
  for (let index = 0; index < nodes; index++) {
    const labels = {
      "topology.kubernetes.io/zone": `zone-${"abc"[index % 3]}`,
      "kubedrill.dev/hollow": String(index >= 3),
    };
    model.setNode(undefined, nodeSummary(aNode(`node-${index}`, { metadata: { labels } })));
  }
  const pod = webPod("web");
  for (let index = 0; index < pods; index++) {
    model.setPod(undefined, {
      ...pod,
      uid: `uid-web-${index}`,
      name: `web-${index}`,
      node: `node-${index % nodes}`,
    });
  }
  model.setOwner(undefined, webSet(1));
  model.setOwner(
    undefined,
    deploymentSummary(storedObject(deployments, "web", { spec: { replicas: pods } })),
  );
  model.setListed();
  return model;
}
