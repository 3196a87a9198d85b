// The workloads that the soak runs. Only `web` is a Node process; the rest are shells, which start for next to nothing.
import * as resources from "#kube/resources";
import { deployment, service, shellContainer, webContainer } from "../support/objects.ts";

export const NAMESPACE = "soak";
export const NODES = ["node-1", "node-2", "node-3"];
/**
 * The variable that holds `NAME/UID` of a container's pod, so that a process can be matched to its pod.
 * It is one of the few variables that reach the stand-in's process.
 */
export const POD_ID_VARIABLE = "ECHO_TEXT";

const fromField = (name, fieldPath) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
const IDLE = 'trap "exit 0" TERM; sleep 86400 & wait';
const LEAVE_LOST_NODES = ["not-ready", "unreachable"].map((state) => ({
  key: `node.kubernetes.io/${state}`,
  operator: "Exists",
  effect: "NoExecute",
  tolerationSeconds: 10,
}));

const template = (app, cpu, container, spec = {}) => ({
  metadata: { labels: { app } },
  spec: {
    containers: [
      {
        ...container,
        resources: { requests: { cpu, memory: "64Mi" } },
        env: [
          fromField("NAME", "metadata.name"),
          fromField("UID", "metadata.uid"),
          { name: POD_ID_VARIABLE, value: "$(NAME)/$(UID)" },
        ],
      },
    ],
    terminationGracePeriodSeconds: 2,
    tolerations: LEAVE_LOST_NODES,
    ...spec,
  },
});

function workload(kind, name, spec) {
  return { ...deployment(name), kind, spec: { selector: { matchLabels: { app: name } }, ...spec } };
}

const idle = (name, cpu, spec) => template(name, cpu, shellContainer(IDLE), spec);

/** `replicas` is the range that a workload is scaled in. Only `filler` can outgrow the three one-CPU nodes. */
export const WORKLOADS = {
  web: {
    resource: resources.deployments,
    object: workload("Deployment", "web", { template: template("web", "100m", webContainer()) }),
  },
  rolling: {
    resource: resources.deployments,
    replicas: [0, 4],
    object: workload("Deployment", "rolling", { template: idle("rolling", "100m"), revisionHistoryLimit: 2 }),
  },
  filler: {
    resource: resources.deployments,
    replicas: [2, 7],
    object: workload("Deployment", "filler", {
      replicas: 6,
      strategy: { type: "Recreate" },
      template: idle("filler", "400m", { priorityClassName: "filler" }),
      revisionHistoryLimit: 2,
    }),
  },
  ordered: {
    resource: resources.statefulSets,
    replicas: [1, 3],
    object: workload("StatefulSet", "ordered", {
      replicas: 2,
      serviceName: "ordered",
      template: idle("ordered", "100m"),
      revisionHistoryLimit: 2,
    }),
  },
  daemon: {
    resource: resources.daemonSets,
    object: workload("DaemonSet", "daemon", { template: idle("daemon", "50m"), revisionHistoryLimit: 2 }),
  },
};

/** `[resource, object]` of everything that exists from the start. */
export const FIXTURES = [
  [resources.namespaces, { metadata: { name: NAMESPACE } }],
  [resources.priorityClasses, { metadata: { name: "filler" }, value: -5 }],
  [resources.services, service("web")],
  ...Object.values(WORKLOADS).map(({ resource, object }) => [resource, object]),
  [
    resources.horizontalPodAutoscalers,
    {
      metadata: { name: "web" },
      spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 1 },
    },
  ],
];

export const job = (name, completions) => ({
  metadata: { name },
  spec: {
    completions,
    parallelism: 2,
    backoffLimit: 100,
    ttlSecondsAfterFinished: 20,
    template: template("job", "100m", shellContainer("sleep 0.5"), { restartPolicy: "Never" }),
  },
});
