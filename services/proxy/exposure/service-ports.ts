import { loopbackPortsOf, type LoopbackPorts } from "#cluster/loopback-ports";
import type { PortPool } from "#kit/port-pool";
import { keyOf } from "#kube/meta";
import type { Service } from "#kube/types";
import { clusterIpOf } from "../service-view.ts";

const portNumbersOf = (service: Service | undefined): number[] =>
  service && clusterIpOf(service)
    ? (service.spec.ports ?? []).filter(({ protocol }) => protocol !== "SCTP").map(({ port }) => port)
    : [];

/** Without namespaces: the loopback port that stands for each port of each Service. */
export class ServicePorts {
  private readonly byService = new Map<string, Map<number, number>>();

  constructor(private readonly pool: PortPool) {}

  of(serviceKey: string): LoopbackPorts {
    return this.byService.get(serviceKey) ?? new Map();
  }

  /** Takes back what an earlier proxy published, which running pods have in their environment. Call it first. */
  async restore(services: readonly Service[]): Promise<void> {
    for (const service of services) {
      const kept = new Map<number, number>();
      for (const [port, loopback] of loopbackPortsOf(service.metadata)) {
        if (portNumbersOf(service).includes(port) && (await this.pool.retake(loopback)))
          kept.set(port, loopback);
      }
      this.byService.set(keyOf(service), kept);
    }
  }

  async assign(serviceKey: string, service: Service | undefined): Promise<void> {
    const wanted = portNumbersOf(service);
    const ports = this.byService.get(serviceKey) ?? new Map<number, number>();
    for (const [port, loopback] of ports) {
      if (wanted.includes(port)) continue;
      ports.delete(port);
      this.pool.release(loopback);
    }
    if (wanted.length > 0) this.byService.set(serviceKey, ports);
    else this.byService.delete(serviceKey);
    for (const port of wanted) if (!ports.has(port)) ports.set(port, await this.pool.take());
  }
}
