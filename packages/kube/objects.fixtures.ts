// Builders for unit tests. Each takes overrides, merged one level into metadata, spec and status.
let created = 0;

export const CREATED_AT = "2026-01-01T00:00:00Z";

export function storedObject(resource, name, { metadata = {}, ...rest } = {}) {
  created += 1;
  return {
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    metadata: {
      name,
      ...(resource.namespaced && { namespace: "default" }),
      uid: `uid-${name}`,
      resourceVersion: String(created),
      creationTimestamp: CREATED_AT,
      generation: 1,
      ...metadata,
    },
    spec: {},
    status: {},
    ...rest,
  };
}

export function aPod(name, { metadata = {}, spec = {}, status = {} } = {}) {
  return storedObject({ apiVersion: "v1", kind: "Pod", namespaced: true }, name, {
    metadata,
    spec: { containers: [{ name: "app", image: "app:1" }], restartPolicy: "Always", ...spec },
    status: { phase: "Pending", ...status },
  });
}

export function aNode(name, { metadata = {}, spec = {}, status = {} } = {}) {
  const room = { cpu: "2", memory: "4Gi", pods: "110" };
  return storedObject({ apiVersion: "v1", kind: "Node", namespaced: false }, name, {
    metadata: { labels: { "kubernetes.io/hostname": name }, ...metadata },
    spec,
    status: { capacity: room, allocatable: room, conditions: [{ type: "Ready", status: "True" }], ...status },
  });
}
