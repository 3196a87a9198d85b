import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import { ApiError } from "#kube/api-error";
import { keyOf, sameJson, type ObjectName } from "#kube/meta";
import {
  configMaps,
  endpoints,
  endpointSlices,
  namespaces,
  priorityClasses,
  services,
  storageClasses,
  type Resource,
} from "#kube/resources";
import type { Draft, KubeObject } from "#kube/types";
import { FOLDER_DRIVER } from "#kube/volumes";
import {
  CLUSTER_CRITICAL_PRIORITY,
  NODE_CRITICAL_PRIORITY,
  ROOT_CA_NAME,
  SERVICE_NAME_LABEL,
} from "#kube/well-known";
import type { ApiServerLaunch } from "#protocol/messages/launch";
import { FRONT_PROXY_NAME, type ClusterPki } from "#protocol/messages/pki";
import { CLUSTER_DNS_IP, IN_CLUSTER_API_ADDRESS, KUBERNETES_SERVICE_IP } from "#protocol/names/network";
import { capabilitiesOf } from "#protocol/settings/isolation";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import { API_SERVER_USER } from "./auth/user.ts";
import type { Core } from "./core/core.ts";

const RETRY_DELAY = realMs(250);

interface SystemObject {
  readonly resource: Resource<unknown>;
  readonly body: { readonly metadata: ObjectName };
  /** An edit of anything but its metadata is undone. The body must then have all its defaults. */
  readonly isEnforced?: boolean;
}

const systemObject = <T extends KubeObject>(
  resource: Resource<T>,
  body: NoInfer<Draft<T>> & SystemObject["body"],
): SystemObject => ({ resource, body });

const enforced: typeof systemObject = (resource, body) => ({ resource, body, isEnforced: true });

const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", NODE_LEASE_NAMESPACE].map((name) =>
  systemObject(namespaces, { metadata: { name } }),
);

const API_SERVICE = { namespace: "default", name: "kubernetes" };
const API_PORTS = [{ name: "https", port: IN_CLUSTER_API_ADDRESS.port, protocol: "TCP" as const }];

const OTHER_OBJECTS = [
  enforced(endpoints, {
    metadata: { ...API_SERVICE, labels: { "endpointslice.kubernetes.io/skip-mirror": "true" } },
    subsets: [{ addresses: [{ ip: IN_CLUSTER_API_ADDRESS.host }], ports: API_PORTS }],
  }),
  enforced(endpointSlices, {
    metadata: { ...API_SERVICE, labels: { [SERVICE_NAME_LABEL]: API_SERVICE.name } },
    addressType: "IPv4",
    endpoints: [{ addresses: [IN_CLUSTER_API_ADDRESS.host], conditions: { ready: true } }],
    ports: API_PORTS,
  }),
  systemObject(services, {
    metadata: {
      ...API_SERVICE,
      labels: { component: "apiserver", provider: "kubernetes" },
    },
    spec: {
      clusterIP: KUBERNETES_SERVICE_IP,
      ports: [{ name: "https", port: 443, targetPort: IN_CLUSTER_API_ADDRESS.port }],
    },
  }),
  systemObject(storageClasses, {
    metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: FOLDER_DRIVER,
    volumeBindingMode: "WaitForFirstConsumer",
    allowVolumeExpansion: true,
  }),
  systemObject(priorityClasses, {
    metadata: { name: "system-cluster-critical" },
    value: CLUSTER_CRITICAL_PRIORITY,
    description: "For system pods that must run somewhere in the cluster.",
  }),
  systemObject(priorityClasses, {
    metadata: { name: "system-node-critical" },
    value: NODE_CRITICAL_PRIORITY,
    description: "For system pods that must stay on their node.",
  }),
];

/** The cluster's DNS listens on this address itself, so the Service has no endpoints. */
const DNS_SERVICE = systemObject(services, {
  metadata: {
    namespace: "kube-system",
    name: "kube-dns",
    labels: {
      "k8s-app": "kube-dns",
      "kubernetes.io/cluster-service": "true",
      "kubernetes.io/name": "CoreDNS",
    },
  },
  spec: {
    clusterIP: CLUSTER_DNS_IP,
    ports: [
      { name: "dns", port: 53, protocol: "UDP" },
      { name: "dns-tcp", port: 53, protocol: "TCP" },
    ],
  },
});

/**
 * Tells an aggregated API's server how to know that a request came through this one.
 * Upstream: pkg/controlplane/controller/clusterauthenticationtrust/cluster_authentication_trust_controller.go.
 */
const authenticationConfig = ({ caCertificatePem, frontProxy }: ClusterPki): SystemObject =>
  enforced(configMaps, {
    metadata: { namespace: "kube-system", name: "extension-apiserver-authentication" },
    data: {
      "client-ca-file": caCertificatePem,
      "requestheader-client-ca-file": frontProxy.certificatePem,
      "requestheader-allowed-names": JSON.stringify([FRONT_PROXY_NAME]),
      "requestheader-username-headers": '["X-Remote-User"]',
      "requestheader-uid-headers": '["X-Remote-Uid"]',
      "requestheader-group-headers": '["X-Remote-Group"]',
      "requestheader-extra-headers-prefix": '["X-Remote-Extra-"]',
    },
  });

/**
 * The `kube-root-ca.crt` ConfigMaps of a kept cluster, with this cluster's CA. A controller would get to them too, but
 * a pod that started before then would never read its file again.
 */
const storedRootCas = ({ cache }: Core, { caCertificatePem }: ClusterPki): SystemObject[] =>
  cache
    .collection(configMaps.id)
    .objectsIn({})
    .filter(({ metadata }) => metadata.name === ROOT_CA_NAME)
    .map(({ metadata: { namespace, name } }) =>
      enforced(configMaps, { metadata: { namespace, name }, data: { "ca.crt": caCertificatePem } }),
    );

/** Makes the write that an object needs, if it needs one. */
async function write({ registry, cache, systemWrites }: Core, object: SystemObject): Promise<void> {
  const { metadata, ...content } = object.body;
  const { namespace = "", name } = metadata;
  const request = {
    user: API_SERVER_USER,
    resource: registry.require(object.resource),
    namespace,
    subresource: "",
  };
  const stored = cache.collection(object.resource.id).get(keyOf(object.body))?.object;
  if (!stored) return void (await systemWrites.create({ ...request, name: "", body: object.body }));
  const body = { ...stored, ...content };
  if (object.isEnforced && !sameJson(body, stored)) await systemWrites.update({ ...request, name, body });
}

async function ensure(core: Core, object: SystemObject, { clock, log }: ComponentDeps): Promise<void> {
  for (;;) {
    try {
      return await write(core, object);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      if (error.code === 409) return;
      log.warn(
        { resource: object.resource.id, key: keyOf(object.body), reason: messageOf(error) },
        "cannot store a system object",
      );
      // A kept cluster may have a quota, or a Service of its own, that is in the way.
      if (error.code !== 503) return;
      await clock.sleep(RETRY_DELAY);
    }
  }
}

/**
 * Creates the objects that every cluster has, and creates each again if it is deleted later. Resolves once all are
 * stored.
 */
export async function ensureSystemObjects(
  core: Core,
  deps: ComponentDeps & { readonly launch: ApiServerLaunch },
): Promise<void> {
  const { cluster, pki } = deps.launch;
  await Promise.all(storedRootCas(core, pki).map((object) => ensure(core, object, deps)));
  const dns = capabilitiesOf(cluster).hasClusterDns ? [DNS_SERVICE] : [];
  for (const objects of [SYSTEM_NAMESPACES, [...OTHER_OBJECTS, ...dns, authenticationConfig(pki)]]) {
    await Promise.all(objects.map((object) => ensure(core, object, deps)));
    for (const object of objects) {
      core.cache.collection(object.resource.id).watch(({ entry: { key }, deleted }) => {
        if (key !== keyOf(object.body) || !(deleted || object.isEnforced)) return;
        // A write must not start from inside the cache's own update.
        deps.clock.nextTurn(() => {
          ensure(core, object, deps).catch((err: unknown) =>
            deps.log.error({ err, key }, "could not restore a system object"),
          );
        });
      });
    }
  }
}
