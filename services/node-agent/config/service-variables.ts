import type { Service, ServicePort } from "#kube/types";
import { loopbackPortsOf } from "#pod-network/loopback-ports";
import { LOOPBACK_IP } from "#protocol/names/network";
import type { Isolation } from "#protocol/settings/cluster-config";

const variableName = (name: string): string => name.toUpperCase().replaceAll("-", "_");

const hasClusterIp = ({ spec: { clusterIP } }: Service): boolean =>
  Boolean(clusterIP) && clusterIP !== "None";

/** `NAME_SERVICE_HOST` and the rest, with Docker's link variables. Later Services win. */
export function serviceVariables(services: readonly Service[], isolation: Isolation): Map<string, string> {
  return new Map(services.filter(hasClusterIp).flatMap((service) => variablesOf(service, isolation)));
}

function variablesOf({ metadata, spec }: Service, isolation: Isolation): [string, string][] {
  const loopback = isolation === "none" ? loopbackPortsOf(metadata) : undefined;
  const host = loopback ? LOOPBACK_IP : (spec.clusterIP ?? "");
  const reachedAt = ({ port }: ServicePort): string => String(loopback?.get(port) ?? port);
  const urlOf = (port: ServicePort): string => `${protocolOf(port)}://${host}:${reachedAt(port)}`;
  const ports = (spec.ports ?? []).filter(({ port }) => loopback?.has(port) ?? true);
  const [first] = ports;
  if (!first) return [];

  const prefix = variableName(metadata.name);
  const variables: [string, string][] = [
    [`${prefix}_SERVICE_HOST`, host],
    [`${prefix}_SERVICE_PORT`, reachedAt(first)],
    [`${prefix}_PORT`, urlOf(first)],
  ];
  for (const port of ports) {
    if (port.name) variables.push([`${prefix}_SERVICE_PORT_${variableName(port.name)}`, reachedAt(port)]);
    const link = `${prefix}_PORT_${port.port}_${protocolOf(port).toUpperCase()}`;
    variables.push(
      [link, urlOf(port)],
      [`${link}_PROTO`, protocolOf(port)],
      [`${link}_PORT`, reachedAt(port)],
      [`${link}_ADDR`, host],
    );
  }
  return variables;
}

const protocolOf = ({ protocol = "TCP" }: ServicePort): string => protocol.toLowerCase();
