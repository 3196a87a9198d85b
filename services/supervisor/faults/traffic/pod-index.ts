import type { Clock } from "#base/clock";
import { followPart } from "#driver/follow";
import type { KubeApi } from "#driver/kube-api";
import { identityOf, targetMeans, type PodIdentity } from "#faults/pod-targets";
import { objectTargetOf } from "#faults/targets";
import { keyFor, keyOf, sameJson } from "#kube/meta";
import { isPodFinished } from "#kube/pods";
import { pods, services } from "#kube/resources";
import type { Labels, ObjectMeta, Pod } from "#kube/types";
import { nodeKindOfPodIp } from "#protocol/settings/node-kinds";

/** A pod that has an address of its own, which packets can reach. */
export interface AddressedPod extends PodIdentity {
  readonly uid: string;
  readonly ip: string;
  /**
   * Set once the API has the pod as finished or deleted. It keeps its address here until another pod gets that, since
   * a pod that was deleted by force, or on a node that is cut off, runs on.
   */
  readonly hasEnded: boolean;
}

const addressedAt = (ip: string, metadata: ObjectMeta, hasEnded: boolean): AddressedPod => ({
  ...identityOf(metadata),
  uid: metadata.uid ?? "",
  ip,
  hasEnded,
});

function addressedPodOf(pod: Pod): AddressedPod | undefined {
  const ip = pod.status.podIP;
  if (!ip || pod.spec.hostNetwork || !nodeKindOfPodIp(ip).isReachable) return undefined;
  return addressedAt(ip, pod.metadata, isPodFinished(pod));
}

/** Knows which pod has each address, from the API and from the nodes' agents, who know it sooner. */
export class PodIndex {
  private readonly byIp = new Map<string, AddressedPod>();
  /** The addresses whose pods an agent has named. The API can lag, and cannot give them to another pod. */
  private readonly announced = new Set<string>();
  /** A Service that is deleted keeps its last selector, so that its faults do not end unasked. */
  private readonly selectors = new Map<string, Labels | undefined>();

  constructor(private readonly onChange: () => void) {}

  /** Follows pods and Services until the signal aborts. Resolves once those that exist are known. */
  async follow(api: KubeApi, options: { clock: Clock; signal: AbortSignal }): Promise<void> {
    const onPod = (before?: AddressedPod, after?: AddressedPod): void => {
      if (after) this.note(after);
      if (before && before.ip !== after?.ip) this.note({ ...before, hasEnded: true });
    };
    const onService = (_before: unknown, after?: readonly [string, Labels | undefined]): void => {
      if (!after || sameJson(this.selectors.get(after[0]), after[1])) return;
      this.selectors.set(...after);
      this.onChange();
    };
    await Promise.all([
      followPart<Pod, AddressedPod | undefined>(api, pods, addressedPodOf, onPod, options),
      followPart(api, services, (each) => [keyOf(each), each.spec.selector] as const, onService, options),
    ]);
  }

  announce(metadata: ObjectMeta, ip: string): void {
    this.announced.add(ip);
    this.byIp.set(ip, addressedAt(ip, metadata, false));
  }

  /** Gives a Service's selector ahead of the watch. */
  setSelector(key: string, selector: Labels | undefined): void {
    this.selectors.set(key, selector);
  }

  podAt(ip: string): AddressedPod | undefined {
    return this.byIp.get(ip);
  }

  /** The pods that a target means, in a fixed order. Empty if it does not name pods. */
  podsOf(target: string): AddressedPod[] {
    const object = objectTargetOf(target);
    if (!object) return [];
    const selector = this.selectors.get(keyFor(object));
    return [...this.byIp.values()].filter((pod) => targetMeans(object, pod, selector));
  }

  private note(pod: AddressedPod): void {
    const holder = this.byIp.get(pod.ip);
    const isOfAnother = holder !== undefined && holder.uid !== pod.uid;
    const isStale = isOfAnother && (pod.hasEnded || (this.announced.has(pod.ip) && !holder.hasEnded));
    if (isStale || sameJson(holder, pod)) return;
    this.byIp.set(pod.ip, pod);
    this.onChange();
  }
}
