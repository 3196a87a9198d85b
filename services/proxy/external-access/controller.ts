import type { ApiClient } from "#component/api-client";
import type { ObjectCache } from "#component/object-cache";
import { ignoreNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import { services as serviceResource } from "#kube/resources";
import type { Service } from "#kube/types";
import type { PodNetwork } from "#pod-network/pod-network";
import type { HostPort, HostPortOpener } from "#protocol/messages/supervision";
import type { NodeConfig } from "#protocol/settings/cluster-config";
import { hostPortsOf, planStatusPatch } from "./plan.ts";

export interface ExternalAccessDeps {
  readonly services: ObjectCache<Service>;
  readonly api: Pick<ApiClient, "patch">;
  readonly setHostPorts: HostPortOpener["setHostPorts"];
  readonly podNetwork: PodNetwork;
}

/**
 * Opens NodePort and LoadBalancer Services on the host, and sets a LoadBalancer's ingress in its status. Unlike
 * the routing table, it follows the API with no delay.
 */
export class ExternalAccessController {
  private readonly wanted = new Map<string, readonly HostPort[]>();
  private opened: Promise<void> | undefined;
  private nodes: readonly NodeConfig[] = [];

  constructor(private readonly deps: ExternalAccessDeps) {}

  /**
   * Opens the ports of all known Services in one request, because the supervisor closes every port that a request
   * leaves out.
   */
  async restore(): Promise<void> {
    for (const key of this.deps.services.keys()) this.updateWantedPorts(key);
    await this.openOnHost();
  }

  /** Sets the nodes that have node ports, and returns the keys of the Services to reconcile. */
  setNodes(nodes: readonly NodeConfig[]): string[] {
    this.nodes = nodes;
    return [...this.wanted.keys()];
  }

  async reconcile(key: string): Promise<undefined> {
    const { services, api } = this.deps;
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
    const service = this.deps.services.get(key);
    const hostPorts = service ? hostPortsOf(service, this.deps.podNetwork, this.nodes) : [];
    if (sameJson(hostPorts, this.wanted.get(key) ?? [])) return;
    if (hostPorts.length > 0) this.wanted.set(key, hostPorts);
    else this.wanted.delete(key);
    this.opened = undefined;
  }

  private openOnHost(): Promise<void> {
    this.opened ??= this.deps.setHostPorts([...this.wanted.values()].flat());
    return this.opened;
  }
}
