import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer, type AddressInfo, type Socket } from "node:net";
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { formatEndpoint, isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";
import type { GrpcDispatcher, Route } from "./grpc-dispatcher.ts";
import type { Handlers, RpcServer, ServiceOptions } from "./rpc-server.ts";
import type { ServiceDescription } from "./rpc.ts";

/** TCP keepalive finds clients on dead nodes. Unlike a gRPC ping, it is answered for a client that is only frozen. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 5000 };

/** An RpcServer over gRPC. Until its first connection it is only a listening socket, and has not loaded grpc-js. */
export class GrpcServer implements RpcServer {
  private readonly listener = createServer(SOCKET_OPTIONS, (socket) => void this.accept(socket));
  private readonly routes: Route[] = [];
  private dispatcher: GrpcDispatcher | undefined;

  constructor(
    private readonly endpoint: RpcEndpoint,
    private readonly log: Logger,
  ) {}

  add<S extends ServiceDescription>(service: S, handlers: Handlers<S>, options: ServiceOptions = {}): this {
    for (const [name, method] of Object.entries(service)) {
      const handler = (handlers[name] as Route["handler"]).bind(handlers);
      const route = { method, handler, needsToken: !options.checksCallers };
      this.routes.push(route);
      this.dispatcher?.register(route);
    }
    return this;
  }

  async listen(): Promise<number> {
    const { listener, endpoint, log } = this;
    try {
      if (isSocketEndpoint(endpoint)) {
        // A server that was killed has left its socket file behind.
        rmSync(endpoint.path, { force: true });
        listener.listen(endpoint.path);
      } else {
        listener.listen(endpoint.port, endpoint.host);
      }
      await once(listener, "listening");
    } catch (error) {
      throw new Error(`cannot listen on ${formatEndpoint(endpoint)}: ${messageOf(error)}`, { cause: error });
    }
    listener.on("error", (err) => log.warn({ err }, "cannot accept"));
    return isSocketEndpoint(endpoint) ? 0 : (listener.address() as AddressInfo).port;
  }

  close(): void {
    this.listener.close();
    this.dispatcher?.close();
  }

  private async accept(socket: Socket): Promise<void> {
    // A client's reset is routine, and may come before grpc-js has the socket.
    socket.on("error", () => {});
    const { GrpcDispatcher } = await import("./grpc-dispatcher.ts");
    if (!this.listener.listening || socket.destroyed) {
      socket.destroy();
      return;
    }
    this.dispatcher ??= new GrpcDispatcher(this.routes, this.endpoint.token, this.log);
    this.dispatcher.accept(socket);
  }
}
