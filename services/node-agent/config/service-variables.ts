import type { Service, ServicePort } from "#kube/types";
import type { PodNetwork } from "#pod-network/pod-network";
import type { Address } from "#protocol/names/network";

const variableName = (name: string): string => name.toUpperCase().replaceAll("-", "_");

const hasClusterIp = ({ spec: { clusterIP } }: Service): boolean =>
  Boolean(clusterIP) && clusterIP !== "None";

/**
 * Gives `NAME_SERVICE_HOST`, `NAME_SERVICE_PORT` and Docker's link variables for each Service, as
 * `pkg/kubelet/envvars/envvars.go` does. A later Service overrides an earlier one of the same name.
 */
export function serviceVariables(services: readonly Service[], podNetwork: PodNetwork): Map<string, string> {
  return new Map(services.filter(hasClusterIp).flatMap((service) => variablesOf(service, podNetwork)));
}

const urlOf = (port: ServicePort, address: Address): string =>
  `${protocolOf(port)}://${address.host}:${address.port}`;

function variablesOf(service: Service, podNetwork: PodNetwork): [string, string][] {
  const reachable = (service.spec.ports ?? []).flatMap((port) => {
    const address = podNetwork.serviceAddress(service, port.port);
    return address ? [{ port, address }] : [];
  });
  const [first] = reachable;
  if (!first) return [];

  const prefix = variableName(service.metadata.name);
  const variables: [string, string][] = [
    [`${prefix}_SERVICE_HOST`, first.address.host],
    [`${prefix}_SERVICE_PORT`, String(first.address.port)],
    [`${prefix}_PORT`, urlOf(first.port, first.address)],
  ];
  for (const { port, address } of reachable) {
    if (port.name)
      variables.push([`${prefix}_SERVICE_PORT_${variableName(port.name)}`, String(address.port)]);
    const link = `${prefix}_PORT_${port.port}_${protocolOf(port).toUpperCase()}`;
    variables.push(
      [link, urlOf(port, address)],
      [`${link}_PROTO`, protocolOf(port)],
      [`${link}_PORT`, String(address.port)],
      [`${link}_ADDR`, address.host],
    );
  }
  return variables;
}

const protocolOf = ({ protocol = "TCP" }: ServicePort): string => protocol.toLowerCase();
