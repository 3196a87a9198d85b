// The pod network as a program inside a container sees it.
import { UserError } from "#base/errors";
import { parseLoopbackPorts, type LoopbackPorts } from "#pod-network/loopback-ports";
import { loopbackVariableOf } from "#protocol/messages/stand-in";
import { LOOPBACK_IP, type Address } from "#protocol/names/network";

interface ContainerNetwork {
  /** Where to listen for a container port. With no host, the program listens on every address. */
  listenAddress(containerPort: number): { readonly host?: string; readonly port: number };
  /** Where to connect for a port of a Service. */
  serviceAddress(service: string, port: number): Address;
}

const routedNetwork: ContainerNetwork = {
  // Every address includes IPv6 ones, where there are any. Busybox's wget takes `localhost` to be ::1.
  listenAddress: (port) => ({ port }),
  serviceAddress: (host, port) => ({ host, port }),
};

const loopbackNetwork = (ports: LoopbackPorts): ContainerNetwork => ({
  listenAddress(containerPort) {
    const port = ports.get(containerPort);
    if (port === undefined)
      throw new UserError(`port ${containerPort} has no loopback port: declare it in ports`);
    return { host: LOOPBACK_IP, port };
  },
  // This network has no DNS, so a Service is found only through the pod's environment variables.
  serviceAddress(service, port) {
    const variable = loopbackVariableOf(service, port);
    const loopbackPort = process.env[variable];
    if (loopbackPort === undefined) {
      throw new Error(
        `no ${variable}: without namespaces, the Service must be in this namespace before the pod`,
      );
    }
    return { host: LOOPBACK_IP, port: Number(loopbackPort) };
  },
});

/** The runtime sets this variable only where it maps container ports to the host's loopback ports. */
const portMapping = process.env.KUBEDRILL_PORTS;

export const network =
  portMapping === undefined ? routedNetwork : loopbackNetwork(parseLoopbackPorts(portMapping));
