import type { Endpoint } from "#protocol/messages/launch";
import type { ConnectOptions, RpcClient } from "./rpc-client.ts";
import type { RpcServer } from "./rpc-server.ts";

/** How a component calls others and is called: gRPC between processes, or calls in memory in the simulator. */
export interface RpcTransport {
  readonly connect: (endpoint: Endpoint, options?: ConnectOptions) => RpcClient;
  readonly serve: (endpoint: Endpoint) => RpcServer;
}
