import { formatAddress, type Address } from "./network.ts";

/** A server's TCP address, and the token that it asks for. */
export interface Endpoint extends Address {
  readonly token: string;
}

/** A server's Unix socket, and the token that it asks for. A socket is reachable from every network namespace. */
export interface SocketEndpoint {
  readonly path: string;
  readonly token: string;
}

export type RpcEndpoint = Endpoint | SocketEndpoint;

export const isSocketEndpoint = (endpoint: RpcEndpoint): endpoint is SocketEndpoint => "path" in endpoint;

/** Formats an endpoint without its token, as `HOST:PORT` or `unix:PATH`. */
export const formatEndpoint = (endpoint: RpcEndpoint): string =>
  isSocketEndpoint(endpoint) ? `unix:${endpoint.path}` : formatAddress(endpoint);
