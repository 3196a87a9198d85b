import { ObjectCache } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import { storedObject } from "#kube/objects.fixtures";
import { endpointSlices, services } from "#kube/resources";

export const aService = (name, spec = {}, rest = {}) =>
  storedObject(services, name, {
    spec: { type: "ClusterIP", clusterIP: "10.96.0.5", ports: [{ name: "http", port: 80 }], ...spec },
    ...rest,
  });

/** Pod `pod-N`, at 10.244.1.N on node `node-N`. */
export const anEndpoint = (n, conditions = { ready: true }, rest = {}) => ({
  addresses: [`10.244.1.${n}`],
  targetRef: { kind: "Pod", name: `pod-${n}` },
  nodeName: `node-${n}`,
  conditions,
  ...rest,
});

export const aSlice = (
  service,
  endpoints,
  { name = `${service}-1`, ports = [{ name: "http", port: 8080 }] } = {},
) =>
  storedObject(endpointSlices, name, {
    metadata: { labels: { "kubernetes.io/service-name": service } },
    addressType: "IPv4",
    endpoints,
    ports,
  });

export function cachesOf(...objects) {
  const caches = { services: new ObjectCache(), slices: new ObjectCache(), pods: new ObjectCache() };
  const byKind = { Service: caches.services, EndpointSlice: caches.slices, Pod: caches.pods };
  const put = (object) => byKind[object.kind].put(keyOf(object), object);
  objects.forEach(put);
  return { ...caches, put };
}
