import type { ComponentDeps } from "#base/component-deps";
import { messageOf } from "#base/errors";
import { realMs } from "#base/time";
import { ApiError, isAlreadyExists } from "#kube/api-error";
import { keyOf, type ObjectName } from "#kube/meta";
import { namespaces, priorityClasses, services, storageClasses, type Resource } from "#kube/resources";
import type { Draft, KubeObject } from "#kube/types";
import { FOLDER_DRIVER } from "#kube/volumes";
import { CLUSTER_CRITICAL_PRIORITY, NODE_CRITICAL_PRIORITY } from "#kube/well-known";
import { KUBERNETES_SERVICE_IP } from "#protocol/names/network";
import { NODE_LEASE_NAMESPACE } from "#protocol/settings/timings";
import { API_SERVER_USER } from "./auth/user.ts";
import type { Core } from "./core/core.ts";

const RETRY_DELAY = realMs(250);

interface SystemObject {
  readonly resource: Resource<unknown>;
  readonly body: { readonly metadata: ObjectName };
}

const systemObject = <T extends KubeObject>(
  resource: Resource<T>,
  body: NoInfer<Draft<T>> & SystemObject["body"],
): SystemObject => ({ resource, body });

const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", NODE_LEASE_NAMESPACE].map((name) =>
  systemObject(namespaces, { metadata: { name } }),
);

const OTHER_OBJECTS = [
  systemObject(services, {
    metadata: {
      namespace: "default",
      name: "kubernetes",
      labels: { component: "apiserver", provider: "kubernetes" },
    },
    spec: { clusterIP: KUBERNETES_SERVICE_IP, ports: [{ name: "https", port: 443, targetPort: 6443 }] },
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

async function ensure(core: Core, object: SystemObject, { clock, log }: ComponentDeps): Promise<void> {
  const { body } = object;
  const resource = core.registry.require(object.resource);
  const { namespace = "" } = body.metadata;
  while (!core.cache.collection(resource.id).get(keyOf(body))) {
    try {
      await core.writes.create({
        user: API_SERVER_USER,
        resource,
        namespace,
        name: "",
        subresource: "",
        body,
      });
    } catch (error) {
      if (isAlreadyExists(error)) return;
      if (!(error instanceof ApiError && error.code === 503)) throw error;
      log.warn(
        { resource: resource.id, key: keyOf(body), reason: messageOf(error) },
        "cannot create a system object yet",
      );
      await clock.sleep(RETRY_DELAY);
    }
  }
}

/**
 * Creates the objects that every cluster has, and creates each again if it is deleted later. Resolves once all are
 * stored.
 */
export async function ensureSystemObjects(core: Core, deps: ComponentDeps): Promise<void> {
  for (const objects of [SYSTEM_NAMESPACES, OTHER_OBJECTS]) {
    await Promise.all(objects.map((object) => ensure(core, object, deps)));
    for (const object of objects) {
      core.cache.collection(object.resource.id).watch(({ entry: { key }, deleted }) => {
        if (!deleted || key !== keyOf(object.body)) return;
        // A write must not start from inside the cache's own update.
        deps.clock.nextTurn(() => {
          ensure(core, object, deps).catch((err: unknown) =>
            deps.log.error({ err, key }, "could not recreate a system object"),
          );
        });
      });
    }
  }
}
