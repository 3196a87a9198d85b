// Upstream: pkg/registry/core/service/storage/alloc.go.
import type { Random } from "#base/random";
import { ApiError } from "#kube/api-error";
import { services } from "#kube/resources";
import type { Mutable, Service, ServiceSpec } from "#kube/types";
import { CLUSTER_DNS_IP, KUBERNETES_SERVICE_IP, SERVICE_CIDR } from "#protocol/names/network";
import { invalidObject } from "../../errors/api-errors.ts";
import { invalid } from "../../errors/field-errors.ts";
import type { WriteContext } from "../kind-rules.ts";

/**
 * A range of addresses or ports. The part below `firstDynamic` is allocated last, since that is where people choose
 * their own values.
 */
interface Range {
  readonly first: number;
  readonly firstDynamic: number;
  readonly last: number;
}

const ipToNumber = (ip: string): number => ip.split(".").reduce((sum, part) => sum * 256 + Number(part), 0);
const numberToIp = (value: number): string =>
  [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");

function addressRange(cidr: string): Range {
  const [network = "", prefixLength] = cidr.split("/");
  const base = ipToNumber(network);
  return { first: base + 1, firstDynamic: base + 257, last: base + 2 ** (32 - Number(prefixLength)) - 2 };
}

const ADDRESSES = addressRange(SERVICE_CIDR);
const NODE_PORTS: Range = { first: 30000, firstDynamic: 30086, last: 32767 };
const RESERVED = [KUBERNETES_SERVICE_IP, CLUSTER_DNS_IP];

const contains = ({ first, last }: Range, value: number): boolean => value >= first && value <= last;
const addressClaim = (ip: string): string => `clusterIP/${ip}`;
const portClaim = (port: number): string => `nodePort/${port}`;

export const hasNodePorts = ({ type }: ServiceSpec): boolean =>
  type === "NodePort" || type === "LoadBalancer";
export const needsHealthCheckPort = ({ type, externalTrafficPolicy }: ServiceSpec): boolean =>
  type === "LoadBalancer" && externalTrafficPolicy === "Local";

/** Returns the Service's address and node ports, which no other Service may have. */
function serviceClaims({ spec: { clusterIP, ports = [], healthCheckNodePort } }: Service): string[] {
  const nodePorts = [...ports.map(({ nodePort }) => nodePort), healthCheckNodePort];
  return [
    ...(clusterIP && clusterIP !== "None" ? [addressClaim(clusterIP)] : []),
    ...nodePorts.flatMap((port) => (port ? [portClaim(port)] : [])),
  ];
}

/** Takes a free value. The search starts at random, so that a value just freed is unlikely to be used again at once. */
function takeAny(
  { first, firstDynamic, last }: Range,
  what: string,
  random: Random,
  take: (value: number) => boolean,
): number {
  const size = last - firstDynamic + 1;
  const start = random.below(size);
  for (let step = 0; step < size; step++) {
    const value = firstDynamic + ((start + step) % size);
    if (take(value)) return value;
  }
  for (let value = first; value < firstDynamic; value++) if (take(value)) return value;
  throw new ApiError(
    500,
    "InternalError",
    `Internal error occurred: failed to allocate a ${what}: range is full`,
  );
}

function allocateAddress(
  service: Mutable<Service>,
  old: Service | undefined,
  take: (name: string) => boolean,
  random: Random,
): void {
  const { spec } = service;
  const ip = spec.clusterIP;
  if (spec.type === "ExternalName" || ip === "None" || (old && old.spec.type !== "ExternalName")) return;
  if (!ip) {
    const isFree = (candidate: string): boolean =>
      !RESERVED.includes(candidate) && take(addressClaim(candidate));
    spec.clusterIP = numberToIp(
      takeAny(ADDRESSES, "serviceIP", random, (value) => isFree(numberToIp(value))),
    );
    spec.clusterIPs = [spec.clusterIP];
    return;
  }
  const refuse = (why: string): ApiError =>
    invalidObject(services, service.metadata.name, [
      invalid("spec.clusterIPs", [ip], `failed to allocate IP ${ip}: ${why}`),
    ]);
  if (!contains(ADDRESSES, ipToNumber(ip))) {
    throw refuse(
      `the provided IP (${ip}) is not in the valid range. The range of valid IPs is ${SERVICE_CIDR}`,
    );
  }
  if (!take(addressClaim(ip))) throw refuse("provided IP is already allocated");
}

function allocatePorts(
  service: Mutable<Service>,
  old: Service | undefined,
  take: (name: string) => boolean,
  random: Random,
): void {
  const { spec } = service;
  const own = new Set(old ? serviceClaims(old) : []);
  const takeChosen = (path: string, port: number): void => {
    const refuse = (why: string): ApiError =>
      invalidObject(services, service.metadata.name, [invalid(path, port, why)]);
    if (!contains(NODE_PORTS, port)) {
      const range = `${NODE_PORTS.first}-${NODE_PORTS.last}`;
      throw refuse(`provided port is not in the valid range. The range of valid ports is ${range}`);
    }
    if (!own.has(portClaim(port)) && !take(portClaim(port)))
      throw refuse("provided port is already allocated");
    own.add(portClaim(port));
  };
  const takeFree = (): number =>
    takeAny(NODE_PORTS, "nodePort", random, (port) => !own.has(portClaim(port)) && take(portClaim(port)));

  const ports = hasNodePorts(spec) ? (spec.ports ?? []) : [];
  for (const [i, { nodePort }] of ports.entries()) {
    if (nodePort) takeChosen(`spec.ports[${i}].nodePort`, nodePort);
  }
  if (spec.healthCheckNodePort) takeChosen("spec.healthCheckNodePort", spec.healthCheckNodePort);
  for (const port of spec.allocateLoadBalancerNodePorts === false ? [] : ports) {
    // TCP and UDP on one service port share a node port.
    port.nodePort ||=
      ports.find((other) => other.port === port.port && other.nodePort)?.nodePort ?? takeFree();
    own.add(portClaim(port.nodePort));
  }
  if (needsHealthCheckPort(spec)) spec.healthCheckNodePort ||= takeFree();
}

/** Gives a valid Service the address and node ports that it lacks, and reserves those it chose. */
export function allocate(service: Mutable<Service>, old: Service | undefined, context: WriteContext): void {
  const take = (name: string): boolean =>
    !context.anyHas(services, serviceClaims, name) && context.claim(name);
  allocateAddress(service, old, take, context.random);
  allocatePorts(service, old, take, context.random);
}
