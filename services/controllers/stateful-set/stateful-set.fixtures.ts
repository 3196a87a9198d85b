import { storedObject } from "#kube/objects.fixtures";
import { statefulSets } from "#kube/resources";
import { templateOf } from "../deployment/deployment.fixtures.ts";

export const partitioned = (partition) => ({ type: "RollingUpdate", rollingUpdate: { partition } });
export const V2 = { template: templateOf(2) };

export const aStatefulSet = (spec = {}) =>
  storedObject(statefulSets, "db", {
    spec: {
      selector: { matchLabels: { app: "web" } },
      replicas: 3,
      serviceName: "peers",
      template: templateOf(1),
      updateStrategy: partitioned(0),
      ...spec,
    },
  });
