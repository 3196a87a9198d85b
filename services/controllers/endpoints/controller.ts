import type { Enqueue } from "#component/controller";
import { isTerminating, keyFor, keyOf, sameJson } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { endpoints, endpointSlices, nodes, pods, services } from "#kube/resources";
import type { EndpointSlice, Pod, Service } from "#kube/types";
import { SERVICE_NAME_LABEL } from "#kube/well-known";
import { startReconciler, synced, type ControllerContext } from "../shared/context.ts";
import { byNodeName, indexByLabels, indexBySelector } from "../shared/indexes.ts";
import { PodChanges } from "../shared/pod-changes.ts";
import { isAddressable, podSelectorOf } from "./backends.ts";
import { planEndpoints, type ObservedEndpoints } from "./legacy.ts";
import { MIRROR_MANAGER, planMirror, type ObservedMirror } from "./mirroring.ts";
import { MANAGED_BY_LABEL } from "./reconcile-slices.ts";
import { planSlices, SLICE_MANAGER, zoneOf, type ObservedSlices } from "./slices.ts";

/** The fields of a pod that can change and that matter to its Services. */
const asBackend = (pod: Pod | undefined): unknown =>
  pod && isAddressable(pod)
    ? [pod.status.podIP, isPodReady(pod), isTerminating(pod), pod.metadata.labels]
    : undefined;

/** The key of the Service that a slice belongs to, if that controller manages the slice. */
function serviceKeyOf(slice: EndpointSlice | undefined, manager: string): string | undefined {
  const name = slice?.metadata.labels?.[SERVICE_NAME_LABEL];
  if (!name || slice.metadata.labels?.[MANAGED_BY_LABEL] !== manager) return undefined;
  return keyFor({ namespace: slice.metadata.namespace, name });
}

export async function startEndpoints(context: ControllerContext): Promise<void> {
  const { informers } = context;
  const [allServices, allPods, allNodes, slices, legacy] = await synced(
    informers.of(services),
    informers.of(pods),
    informers.of(nodes),
    informers.of(endpointSlices),
    informers.of(endpoints),
  );
  const podsMatching = indexByLabels(allPods, isAddressable);
  const podsOn = byNodeName(allPods);
  const servicesOf = indexBySelector(allServices, podSelectorOf);
  const podsOf = (service: Service | undefined): Pod[] => {
    const selector = service && podSelectorOf(service);
    return selector ? podsMatching(service.metadata.namespace, selector) : [];
  };

  const enqueueServicesOf = (pod: Pod | undefined, enqueue: Enqueue, storedAtMs?: number): void => {
    for (const service of pod ? servicesOf(pod) : []) enqueue(keyOf(service), storedAtMs);
  };
  const watchBackends = (enqueue: Enqueue): void => {
    allServices.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
    PodChanges.of(allPods, context.clock).onChange(({ before, after, storedAtMs }) => {
      if (sameJson(asBackend(before), asBackend(after))) return;
      for (const pod of [before, after]) enqueueServicesOf(pod, enqueue, storedAtMs);
    });
  };
  const watchSlices = (manager: string, enqueue: Enqueue): void => {
    slices.onChange(({ before, after, storedAtMs }) => {
      for (const key of [serviceKeyOf(before, manager), serviceKeyOf(after, manager)])
        if (key) enqueue(key, storedAtMs);
    });
  };

  const slicesFor = slices.index((slice) => serviceKeyOf(slice, SLICE_MANAGER));
  startReconciler<ObservedSlices>(context, {
    name: "endpoint-slice",
    kind: "Service",
    watch(enqueue) {
      watchBackends(enqueue);
      watchSlices(SLICE_MANAGER, enqueue);
      allNodes.onChange(({ key, before, after, storedAtMs }) => {
        if (before && after && zoneOf(before) === zoneOf(after)) return;
        for (const pod of podsOn(key)) enqueueServicesOf(pod, enqueue, storedAtMs);
      });
    },
    observe(key) {
      const service = allServices.get(key);
      return (
        service && {
          service,
          pods: podsOf(service),
          slices: slicesFor(key),
          nodeNamed: (name) => allNodes.get(name),
        }
      );
    },
    plan: planSlices,
  });

  const outlivingTheirService = new Set<string>();
  startReconciler<ObservedEndpoints>(context, {
    name: "endpoint",
    watch(enqueue) {
      watchBackends(enqueue);
      allServices.onChange(({ key, after }) => {
        if (!after && legacy.get(key)) outlivingTheirService.add(key);
        else outlivingTheirService.delete(key);
      });
      legacy.onChange(({ key, after, storedAtMs }) => {
        if (!after) outlivingTheirService.delete(key);
        enqueue(key, storedAtMs);
      });
    },
    observe(key) {
      const service = allServices.get(key);
      return {
        service,
        serviceWasDeleted: outlivingTheirService.has(key),
        pods: podsOf(service),
        stored: legacy.get(key),
      };
    },
    plan: planEndpoints,
  });

  const mirrorsFor = slices.index((slice) => serviceKeyOf(slice, MIRROR_MANAGER));
  startReconciler<ObservedMirror>(context, {
    name: "endpoint-slice-mirroring",
    watch(enqueue) {
      for (const cache of [allServices, legacy])
        cache.onChange(({ key, storedAtMs }) => enqueue(key, storedAtMs));
      watchSlices(MIRROR_MANAGER, enqueue);
    },
    observe: (key) => ({ service: allServices.get(key), source: legacy.get(key), slices: mirrorsFor(key) }),
    plan: planMirror,
  });
}
