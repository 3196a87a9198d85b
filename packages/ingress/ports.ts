// The ports of Ingresses and Gateways that get a port on the host's loopback address.
import type { Gateway, GatewayListener } from "#kube/gateway";
import type { Ingress } from "#kube/types";

export const HTTP_PORT = 80;
export const HTTPS_PORT = 443;

export const portsOfIngress = ({ spec }: Ingress): number[] =>
  spec.tls?.length ? [HTTP_PORT, HTTPS_PORT] : [HTTP_PORT];

export const speaksHttp = ({ protocol }: GatewayListener): boolean =>
  protocol === "HTTP" || protocol === "HTTPS";

/** A kept cluster may hold a Gateway with no listeners, stored under a lax definition of the user's. */
export const portsOfGateway = ({ spec }: Partial<Gateway>): number[] => [
  ...new Set(spec?.listeners?.filter(speaksHttp).map(({ port }) => port)),
];
