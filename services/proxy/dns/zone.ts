// The records of Kubernetes' DNS specification (docs/specification.md in kubernetes/dns), computed from Services and
// their EndpointSlices on each query.
import { isIPv4 } from "node:net";
import type { Answer } from "dns-packet";
import type { Index } from "#component/object-cache";
import { keyOf } from "#kube/meta";
import type { EndpointSlice, Service } from "#kube/types";
import { CLUSTER_DOMAIN, HOST_IP, HOST_NAME } from "#protocol/names/network";
import { isReady } from "../routing/routes.ts";
import type { ServiceCaches } from "../routing/table.ts";
import { clusterIpOf, indexByService, serviceKeyOf } from "../service-lookup.ts";

/** The TTL that kubeadm configures for CoreDNS. */
export const TTL_SECONDS = 30;
const REVERSE_DOMAIN = ".in-addr.arpa";

type Port = NonNullable<EndpointSlice["ports"]>[number];

/** An address that a Service's name resolves to: its ClusterIP, or one of its endpoints. */
interface Target {
  readonly name: string;
  readonly ip: string;
  readonly ports: readonly Port[];
}

const domainOf = ({ metadata }: Service): string =>
  `${metadata.name}.${metadata.namespace}.svc.${CLUSTER_DOMAIN}`;

export class DnsZone {
  private readonly slicesOf: Index<EndpointSlice>;
  private readonly slicesAt: Index<EndpointSlice>;
  private readonly servicesIn: Index<Service>;
  private readonly servicesAt: Index<Service>;

  constructor(private readonly caches: ServiceCaches) {
    this.slicesOf = indexByService(caches.slices);
    this.slicesAt = caches.slices.index(({ endpoints }) => endpoints?.flatMap(({ addresses }) => addresses));
    this.servicesIn = caches.services.index(({ metadata }) => metadata.namespace);
    this.servicesAt = caches.services.index(clusterIpOf);
  }

  /** The name's records of every type, or undefined if there is no such name. */
  records(name: string): Answer[] | undefined {
    const lower = name.toLowerCase();
    if (lower.endsWith(REVERSE_DOMAIN)) return this.pointers(name, lower.slice(0, -REVERSE_DOMAIN.length));
    if (lower === HOST_NAME) return [addressRecord(name, HOST_IP)];
    if (lower === CLUSTER_DOMAIN) return [];
    if (!lower.endsWith(`.${CLUSTER_DOMAIN}`)) return undefined;

    const labels = lower.slice(0, -CLUSTER_DOMAIN.length - 1).split(".");
    const [kind, namespace, owner, ...rest] = labels.reverse();
    if (kind !== "svc" && kind !== "pod") return undefined;
    if (namespace === undefined) return [];
    if (owner === undefined) return this.servicesIn(namespace).length > 0 ? [] : undefined;
    if (kind === "pod") {
      const ip = owner.replaceAll("-", ".");
      return rest.length === 0 && isIPv4(ip) ? [addressRecord(name, ip)] : undefined;
    }
    const service = this.caches.services.get({ namespace, name: owner });
    const records = service ? this.serviceRecords(name, service, rest) : [];
    return records.length > 0 ? records : undefined;
  }

  /** The records under a Service's name. `prefix` holds the labels before that name, nearest first. */
  private serviceRecords(name: string, service: Service, prefix: readonly string[]): Answer[] {
    const { type, externalName = "", ports = [] } = service.spec;
    if (type === "ExternalName") {
      const data = externalName.replace(/\.$/, "");
      return prefix.length === 0 ? [{ type: "CNAME", name, ttl: TTL_SECONDS, data }] : [];
    }
    const domain = domainOf(service);
    if (prefix.length === 1) {
      const host = `${prefix.join()}.${domain}`;
      return addressRecords(
        name,
        this.endpoints(service).filter((target) => target.name === host),
      );
    }
    const ip = clusterIpOf(service);
    const targets = ip ? [{ name: domain, ip, ports }] : this.endpoints(service);
    if (prefix.length === 0)
      return [...addressRecords(name, targets), ...srvRecords(name, targets, () => true)];
    const wanted = prefix.join(".");
    return srvRecords(
      name,
      targets,
      (port) => `_${port.protocol ?? "TCP"}._${port.name}`.toLowerCase() === wanted,
    );
  }

  private endpoints(service: Service): Target[] {
    return this.slicesOf(keyOf(service)).flatMap(({ endpoints, ports }) =>
      (endpoints ?? []).filter(isReady).flatMap(({ addresses, hostname }) =>
        addresses.map((ip) => ({
          name: `${hostname ?? ip.replaceAll(".", "-")}.${domainOf(service)}`,
          ip,
          ports: ports ?? [],
        })),
      ),
    );
  }

  private pointers(name: string, reversedIp: string): Answer[] | undefined {
    const ip = reversedIp.split(".").reverse().join(".");
    const asEndpoint = this.slicesAt(ip).flatMap((slice) => {
      const service = this.caches.services.get(serviceKeyOf(slice) ?? "");
      return service ? this.endpoints(service).filter((target) => target.ip === ip) : [];
    });
    const names = new Set([...this.servicesAt(ip).map(domainOf), ...asEndpoint.map((target) => target.name)]);
    if (names.size === 0) return undefined;
    return [...names].map((data) => ({ type: "PTR", name, ttl: TTL_SECONDS, data }));
  }
}

const addressRecord = (name: string, data: string): Answer => ({ type: "A", name, ttl: TTL_SECONDS, data });

const addressRecords = (name: string, targets: readonly Target[]): Answer[] =>
  [...new Set(targets.map(({ ip }) => ip))].map((ip) => addressRecord(name, ip));

function srvRecords(name: string, targets: readonly Target[], wanted: (port: Port) => boolean): Answer[] {
  const found = targets.flatMap(({ name: target, ports }) =>
    ports.filter(wanted).map(({ port = 0 }) => ({ target, port })),
  );
  const weight = Math.max(1, Math.floor(100 / found.length));
  return found.map((data) => ({
    type: "SRV",
    name,
    ttl: TTL_SECONDS,
    data: { ...data, priority: 0, weight },
  }));
}
