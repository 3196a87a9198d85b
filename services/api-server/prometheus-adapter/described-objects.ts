// The kinds of object that a custom metric can describe, and the pods that belong to each.
import { keyFor } from "#kube/meta";
import * as kube from "#kube/resources";
import { matchesSelector } from "#kube/selectors";
import type { Deployment, Ingress, KubeObject, LabelSelector, Pod, Service } from "#kube/types";

/** Read access to the stored objects. */
export interface ObjectReader {
  readonly get: <T>(resource: kube.Resource<T>, key: string) => T | undefined;
  /** Lists the objects of a namespace, or of all if it is empty. */
  readonly list: <T>(resource: kube.Resource<T>, namespace: string) => readonly T[];
}

export interface DescribedKind {
  readonly resource: kube.Resource;
  /** Whether a pod belongs to the object. It is asked only about pods of the object's namespace. */
  readonly covers: (object: KubeObject, pod: Pod, objects: ObjectReader) => boolean;
}

const selects = (selector: LabelSelector | undefined, { metadata }: Pod): boolean =>
  matchesSelector(selector, metadata.labels);

const backs = (service: Service | undefined, pod: Pod): boolean =>
  selects(service?.spec.selector && { matchLabels: service.spec.selector }, pod);

function backendsOf({ spec }: Ingress): string[] {
  const ofRules = (spec.rules ?? []).flatMap(({ http }) => http?.paths ?? []).map(({ backend }) => backend);
  return [spec.defaultBackend, ...ofRules].flatMap((backend) => backend?.service?.name ?? []);
}

export const NAMESPACE_KIND: DescribedKind = { resource: kube.namespaces, covers: () => true };

export const DESCRIBED_KINDS: readonly DescribedKind[] = [
  { resource: kube.pods, covers: ({ metadata }, pod) => metadata.uid === pod.metadata.uid },
  { resource: kube.services, covers: (service, pod) => backs(service as Service, pod) },
  {
    resource: kube.defineResource("networking.k8s.io/v1", "Ingress", "ingresses"),
    covers: (ingress, pod, { get }) =>
      backendsOf(ingress as Ingress).some((name) =>
        backs(get(kube.services, keyFor({ namespace: pod.metadata.namespace, name })), pod),
      ),
  },
  ...[kube.deployments, kube.replicaSets, kube.statefulSets, kube.daemonSets, kube.jobs].map(
    (resource): DescribedKind => ({
      resource,
      covers: (workload, pod) => selects((workload as Deployment).spec.selector, pod),
    }),
  ),
  NAMESPACE_KIND,
];
