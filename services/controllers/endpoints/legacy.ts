// The Endpoints object, which `kubectl get endpoints` shows. Nothing in the cluster routes by it.
// Upstream: pkg/controller/endpoint/endpoints_controller.go.
import { groupBy } from "#base/collections";
import { isTerminating, sameJson } from "#kube/meta";
import { isPodReady } from "#kube/pods";
import { endpoints } from "#kube/resources";
import { unlessEmpty } from "#kube/stored-form";
import type { EndpointAddress, Endpoints, EndpointSubset, Pod, Service } from "#kube/types";
import { create, remove, update } from "../shared/actions.ts";
import { NO_ACTIONS, type ActionPlan } from "../shared/context.ts";
import { compareText } from "../shared/ordering.ts";
import { backendOf, inheritedLabels, isAddressable, isHeadless, podSelectorOf, portsOn } from "./backends.ts";

const MANAGED_BY_LABEL = "endpoints.kubernetes.io/managed-by";
const MANAGER = "endpoint-controller";
const OVER_CAPACITY = "endpoints.kubernetes.io/over-capacity";
const MAX_ADDRESSES = 1000;

export interface ObservedEndpoints {
  readonly service?: Service;
  /**
   * Whether the Service was seen to be deleted. A user's own Endpoints may exist before their Service, but are
   * deleted with it.
   */
  readonly serviceWasDeleted: boolean;
  readonly pods: readonly Pod[];
  readonly stored?: Endpoints;
}

function subsetsOf(
  service: Service,
  pods: readonly Pod[],
): { subsets: EndpointSubset[]; truncated: boolean } {
  const { publishNotReadyAddresses: publishAll = false } = service.spec;
  const entries = pods
    .filter((pod) => isAddressable(pod) && (publishAll || !isTerminating(pod)))
    .map((pod) => ({
      pod,
      ip: pod.status.podIP ?? "",
      ready: publishAll || isPodReady(pod),
      ports: portsOn(pod, service),
    }))
    .filter(({ ports }) => ports.length > 0 || (isHeadless(service) && !service.spec.ports?.length))
    .sort(
      (a, b) =>
        Number(b.ready) - Number(a.ready) ||
        compareText(a.ip, b.ip) ||
        compareText(a.pod.metadata.uid, b.pod.metadata.uid),
    );
  const groups = groupBy(entries.slice(0, MAX_ADDRESSES), ({ ports }) => JSON.stringify(ports));
  const subsets = [...groups.values()].map((group) => {
    const addresses = (wanted: boolean): EndpointAddress[] | undefined =>
      unlessEmpty(
        group
          .filter(({ ready }) => ready === wanted)
          .map(({ pod, ip }) => ({ ip, ...backendOf(pod, service) })),
      );
    return {
      addresses: addresses(true),
      notReadyAddresses: addresses(false),
      ports: unlessEmpty(group[0].ports),
    };
  });
  return { subsets, truncated: entries.length > MAX_ADDRESSES };
}

export function planEndpoints({ service, serviceWasDeleted, pods, stored }: ObservedEndpoints): ActionPlan {
  if (!service) {
    const leftOver = stored && (serviceWasDeleted || stored.metadata.labels?.[MANAGED_BY_LABEL] === MANAGER);
    return leftOver ? { actions: [remove(endpoints, stored)] } : NO_ACTIONS;
  }
  if (!podSelectorOf(service)) return NO_ACTIONS;

  const { subsets, truncated } = subsetsOf(service, pods);
  const { [OVER_CAPACITY]: wasTruncated, ...others } = stored?.metadata.annotations ?? {};
  const { namespace, name } = service.metadata;
  const metadata = {
    namespace,
    name,
    labels: { ...inheritedLabels(service), [MANAGED_BY_LABEL]: MANAGER },
    annotations: unlessEmpty(truncated ? { ...others, [OVER_CAPACITY]: "truncated" } : others),
  };
  if (!stored) return { actions: [create(endpoints, { metadata, subsets: unlessEmpty(subsets) })] };
  const wanted = { ...stored, metadata: { ...stored.metadata, ...metadata }, subsets: unlessEmpty(subsets) };
  return sameJson(wanted, stored) ? NO_ACTIONS : { actions: [update(endpoints, wanted)] };
}
