import type { Logger } from "pino";
import { SetsByKey } from "#base/collections";
import { formatEndpoint, isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";
import { RpcCode, RpcError } from "#transport/rpc";
import type { RpcTransport } from "#transport/rpc-transport";
import type { MemoryCall } from "./memory-call.ts";
import { MemoryRpcClient } from "./memory-rpc-client.ts";
import { MemoryRpcServer, type Binding } from "./memory-rpc-server.ts";
import type { SimulatedProcess } from "./process.ts";

const FIRST_FREE_PORT = 32768;

/** The RPC servers of a simulated cluster, by address. */
export class MemoryNetwork {
  private readonly servers = new Map<string, MemoryRpcServer>();
  private readonly waitingCalls = new SetsByKey<MemoryCall>();
  private nextFreePort = FIRST_FREE_PORT;

  transportFor(process: SimulatedProcess, log: Logger): RpcTransport {
    return {
      serve: (endpoint) => new MemoryRpcServer(this.bindingAt(endpoint), process, log),
      connect: (endpoint) => {
        const address = formatEndpoint(endpoint);
        return new MemoryRpcClient((call, wait) => this.dial(address, call, wait), endpoint.token, process);
      },
    };
  }

  freePort(): number {
    return this.nextFreePort++;
  }

  private dial(address: string, call: MemoryCall, waitForServer: boolean): void {
    const server = this.servers.get(address);
    if (server) return server.accept(call);
    if (!waitForServer) return call.end(new RpcError(RpcCode.UNAVAILABLE, `connect ECONNREFUSED ${address}`));
    this.waitingCalls.add(address, call);
    call.onEnd(() => this.waitingCalls.delete(address, call));
  }

  private bindingAt(endpoint: RpcEndpoint): Binding {
    const port = isSocketEndpoint(endpoint) ? 0 : endpoint.port || this.freePort();
    const address = formatEndpoint({ ...endpoint, port });
    return {
      token: endpoint.token,
      bind: (server) => {
        if (this.servers.has(address)) throw new Error(`cannot listen on ${address}: it is in use`);
        this.servers.set(address, server);
        for (const call of [...this.waitingCalls.get(address)]) {
          this.waitingCalls.delete(address, call);
          server.accept(call);
        }
        return port;
      },
      unbind: (server) => {
        if (this.servers.get(address) === server) this.servers.delete(address);
      },
    };
  }
}
