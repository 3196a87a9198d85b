import { aNode, aPod, storedObject } from "#kube/objects.fixtures";
import { deployments, replicaSets } from "#kube/resources";
import { Board } from "./board.ts";
import { deploymentFacts, nodeFacts, podFacts, replicaSetFacts } from "./facts.ts";

const ownedBy = (kind, name) => [{ kind, name, controller: true }];

export const WEB = "Deployment/default/web";

export const webPod = (name, nodeName, status = {}) =>
  podFacts(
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
  replicaSetFacts(
    storedObject(replicaSets, "web-a", {
      metadata: {
        ownerReferences: ownedBy("Deployment", "web"),
        annotations: { "deployment.kubernetes.io/revision": String(revision) },
      },
    }),
  );

/** One Deployment, spread evenly. Nodes after the third are hollow. */
export function boardOf({ nodes, pods }) {
  const board = new Board();
  for (let index = 0; index < nodes; index++) {
    const labels = {
      "topology.kubernetes.io/zone": `zone-${"abc"[index % 3]}`,
      "kubedrill.dev/hollow": String(index >= 3),
    };
    board.setNode(undefined, nodeFacts(aNode(`node-${index}`, { metadata: { labels } })));
  }
  const model = webPod("web");
  for (let index = 0; index < pods; index++) {
    board.setPod(undefined, {
      ...model,
      uid: `uid-web-${index}`,
      name: `web-${index}`,
      node: `node-${index % nodes}`,
    });
  }
  board.setOwner(undefined, webSet(1));
  board.setOwner(undefined, deploymentFacts(storedObject(deployments, "web", { spec: { replicas: pods } })));
  return board;
}
