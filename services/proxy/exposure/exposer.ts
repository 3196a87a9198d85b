import type { HostPort } from "#cluster/launch";
import type { ApiClient } from "#kit/api-client";
import type { Component } from "#kit/component";
import type { ObjectCache } from "#kit/object-cache";
import { ignoreNotFound } from "#kube/api-error";
import { sameJson } from "#kube/meta";
import { services as serviceResource } from "#kube/resources";
import type { Service } from "#kube/types";
import { hostPortsOf, planPatches } from "./plan.ts";
import type { ServicePorts } from "./service-ports.ts";

export interface ExposerParts {
  readonly services: ObjectCache<Service>;
  readonly api: Pick<ApiClient, "patch">;
  readonly setHostPorts: Component["setHostPorts"];
  /** Only without namespaces. */
  readonly servicePorts?: ServicePorts;
}

/** Gives Services their loopback ports, and publishes them. It follows the API without the routing delay. */
export class Exposer {
  private readonly wanted = new Map<string, readonly HostPort[]>();
  private opened: Promise<Readonly<Record<string, number>>> | undefined;

  constructor(private readonly parts: ExposerParts) {}

  /** The supervisor closes every port that a request leaves out, so the first must name them all. */
  async restore(): Promise<void> {
    const { services, servicePorts } = this.parts;
    await servicePorts?.restore(services.list());
    for (const key of services.keys()) await this.assign(key);
    await this.openOnHost();
  }

  async assign(key: string): Promise<void> {
    const { services, servicePorts } = this.parts;
    const service = services.get(key);
    await servicePorts?.assign(key, service);
    const hostPorts = service ? hostPortsOf(service, servicePorts?.of(key) ?? new Map()) : [];
    if (sameJson(hostPorts, this.wanted.get(key) ?? [])) return;
    if (hostPorts.length > 0) this.wanted.set(key, hostPorts);
    else this.wanted.delete(key);
    this.opened = undefined;
  }

  async publish(key: string): Promise<void> {
    const { services, servicePorts, api } = this.parts;
    const hostPorts = await this.openOnHost();
    const service = services.get(key);
    if (!service) return;
    for (const { patch, subresource } of planPatches(
      service,
      servicePorts?.of(key) ?? new Map(),
      hostPorts,
    )) {
      await api.patch(serviceResource, service.metadata, patch, { subresource }).catch(ignoreNotFound);
    }
  }

  private openOnHost(): Promise<Readonly<Record<string, number>>> {
    return (this.opened ??= this.parts.setHostPorts([...this.wanted.values()].flat()));
  }
}
