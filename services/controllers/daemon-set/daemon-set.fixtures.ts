import { aNode, storedObject } from "#kube/objects.fixtures";
import { daemonSets } from "#kube/resources";
import { rolling, templateOf } from "../deployment/deployment.fixtures.ts";

export const NODES = ["a", "b", "c", "d"].map((name) => aNode(name));

export const aDaemonSet = (spec = {}) =>
  storedObject(daemonSets, "agent", {
    spec: {
      selector: { matchLabels: { app: "web" } },
      template: templateOf(1),
      updateStrategy: rolling(0, 1),
      ...spec,
    },
  });
