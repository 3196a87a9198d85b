import type { ApiClient } from "#component/api-client";
import type { ObjectCache } from "#component/object-cache";
import type { ServiceDeps } from "#component/service-deps";
import { ignoreNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import { services as serviceResource } from "#kube/resources";
import type { Service } from "#kube/types";
import type { PodNetwork } from "#pod-network/pod-network";
import type { HostPort } from "#protocol/messages/launch";
import { hostPortsOf, planStatusPatch } from "./plan.ts";

export interface ExternalAccessDeps {
  readonly services: ObjectCache<Service>;
  readonly api: Pick<ApiClient, "patch">;
  readonly setHostPorts: ServiceDeps["setHostPorts"];
  readonly podNetwork: PodNetwork;
}

/** Opens Services on the host, and gives LoadBalancers their ingress. It follows the API without the routing delay. */
export class ExternalAccessController {
  private readonly wanted = new Map<string, readonly HostPort[]>();
  private opened: Promise<void> | undefined;

  constructor(private readonly parts: ExternalAccessDeps) {}

  /** The supervisor closes every port that a request leaves out, so the first must name them all. */
  async restore(): Promise<void> {
    for (const key of this.parts.services.keys()) this.updateWantedPorts(key);
    await this.openOnHost();
  }

  async reconcile(key: string): Promise<void> {
    const { services, api } = this.parts;
    this.updateWantedPorts(key);
    await this.openOnHost();
    const service = services.get(key);
    const patch = service && planStatusPatch(service);
    if (!patch) return;
    await api
      .patch(serviceResource, service.metadata, patch, { subresource: "status" })
      .catch(ignoreNotFound);
  }

  private updateWantedPorts(key: string): void {
    const service = this.parts.services.get(key);
    const hostPorts = service ? hostPortsOf(service, this.parts.podNetwork) : [];
    if (sameJson(hostPorts, this.wanted.get(key) ?? [])) return;
    if (hostPorts.length > 0) this.wanted.set(key, hostPorts);
    else this.wanted.delete(key);
    this.opened = undefined;
  }

  private openOnHost(): Promise<void> {
    return (this.opened ??= this.parts.setHostPorts([...this.wanted.values()].flat()));
  }
}
