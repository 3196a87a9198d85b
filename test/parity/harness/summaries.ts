// The fields of each kind that are compared. `traced` fields are compared value by value, in order, over the
// object's life. `settled` ones pass through values that depend on which writer came first, so they
// are compared only in a snapshot.

const words = (...parts) => parts.filter((part) => part !== undefined && part !== "").join(" ");
const byKey = (list, entry) => Object.fromEntries((list ?? []).map(entry));
const conditionReasons = ({ status }) =>
  byKey(status?.conditions, (c) => [c.type, words(c.status, c.reason)]);
const conditions = ({ status }) =>
  byKey(status?.conditions, (c) => [c.type, words(c.status, c.reason, c.message)]);
const numbers = ({ status }) =>
  Object.fromEntries(Object.entries(status ?? {}).filter(([, value]) => typeof value === "number" && value));
const revision = ({ metadata }) => metadata.annotations?.["deployment.kubernetes.io/revision"];
const stateOf = (state) =>
  Object.entries(state ?? {})
    .map(([name, { reason, exitCode, message }]) => words(name, reason, exitCode, message))
    .join() || undefined;

function pod(object) {
  const { spec, status } = object;
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const each = (suffix, read) => byKey(containers, (c) => [`${c.name}.${suffix}`, read(c)]);
  const { Ready, Initialized, DisruptionTarget } = conditionReasons(object);
  // A kubelet sends only its latest status, so it may never report containers that it starts quickly as being created.
  const isBeingCreated = containers.some(({ state }) => state?.waiting?.reason === "ContainerCreating");
  return {
    traced: {
      phase: status.phase,
      Ready: isBeingCreated ? undefined : Ready,
      Initialized,
      DisruptionTarget,
      ...each("restarts", (c) => c.restartCount),
    },
    settled: {
      ...conditions(object),
      node: spec.nodeName,
      nominated: status.nominatedNodeName,
      why: words(status.reason, status.message) || undefined,
      qos: status.qosClass,
      ...each("state", (c) => stateOf(c.state)),
      ...each("last", (c) => stateOf(c.lastState)),
      ...each("started", (c) => c.started),
      ...each("limits", (c) => c.resources?.limits),
    },
  };
}

const replicated = (object) => ({
  traced: { wanted: object.spec.replicas, revision: revision(object), ...conditionReasons(object) },
  settled: numbers(object),
});

const SUMMARIES = {
  pods: pod,
  replicaSets: replicated,
  replicationControllers: replicated,
  deployments: (object) => ({
    traced: { wanted: object.spec.replicas, revision: revision(object) },
    settled: { ...numbers(object), ...conditions(object) },
  }),
  statefulSets: (object) => ({
    traced: { current: object.status.currentRevision, update: object.status.updateRevision },
    settled: numbers(object),
  }),
  daemonSets: (object) => ({ settled: numbers(object) }),
  controllerRevisions: (object) => ({ traced: { revision: object.revision } }),
  jobs: (object) => ({
    traced: conditionReasons(object),
    settled: {
      ...numbers(object),
      ...conditions(object),
      completedIndexes: object.status.completedIndexes,
      failedIndexes: object.status.failedIndexes,
    },
  }),
  cronJobs: ({ status }) => ({
    settled: { active: status.active?.length, succeeded: Boolean(status.lastSuccessfulTime) },
  }),
  podDisruptionBudgets: (object) => ({ settled: { ...numbers(object), ...conditions(object) } }),
  resourceQuotas: ({ status }) => ({ settled: { hard: status.hard, used: status.used } }),
  horizontalPodAutoscalers: (object) => ({
    traced: { desired: object.status.desiredReplicas || undefined },
    settled: { current: object.status.currentReplicas, ...conditions(object) },
  }),
  persistentVolumeClaims: ({ status }) => ({ traced: { phase: status.phase } }),
  endpointSlices: ({ endpoints, ports }) => ({
    settled: {
      ports: ports ?? undefined,
      endpoints: endpoints?.map(({ conditions }) => show(conditions)).sort(),
    },
  }),
};

export function summaryOf(plural, object) {
  const { traced, settled } = SUMMARIES[plural]?.(object) ?? {};
  const { deletionTimestamp, ownerReferences, finalizers } = object.metadata;
  return {
    traced: { ...traced },
    settled: {
      ...settled,
      deleting: deletionTimestamp && true,
      finalizers,
      owners: ownerReferences?.map(({ kind, name }) => `${kind}/${name}`),
    },
  };
}

/** Formats a value on one line, with its keys sorted and its unset keys left out. */
export function show(value) {
  if (Array.isArray(value)) return `[${value.map(show).join(", ")}]`;
  if (value === null || typeof value !== "object") return String(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys
    .sort()
    .map((key) => `${key}: ${show(value[key])}`)
    .join(", ")}}`;
}
