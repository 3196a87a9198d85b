import { createServer, type Socket } from "node:net";
import type { Logger } from "pino";
import type { RpcEndpoint } from "#protocol/names/endpoint";
import { GrpcDispatcher, type Route } from "./grpc-dispatcher.ts";
import { listenAtEndpoint } from "./listen-at-endpoint.ts";
import type { Handlers, RpcServer, ServeOptions, ServiceOptions } from "./rpc-server.ts";
import type { ServiceDescription } from "./rpc.ts";

/** TCP keepalive finds clients on dead nodes. Unlike a gRPC ping, it is answered for a client that is only frozen. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 5000 };

/** An RpcServer over gRPC. Until its first connection it is only a listening socket, which costs next to nothing. */
export class GrpcServer implements RpcServer {
  private readonly listener = createServer(SOCKET_OPTIONS, (socket) => this.accept(socket));
  private readonly routes = new Map<string, Route>();
  private dispatcher: GrpcDispatcher | undefined;

  constructor(
    private readonly endpoint: RpcEndpoint,
    private readonly log: Logger,
    private readonly options: ServeOptions = {},
  ) {}

  add<S extends ServiceDescription>(service: S, handlers: Handlers<S>, options: ServiceOptions = {}): this {
    for (const [name, method] of Object.entries(service)) {
      const handler = (handlers[name] as Route["handler"]).bind(handlers);
      this.routes.set(method.path, { method, handler, needsToken: !options.checksCallers });
    }
    return this;
  }

  listen(): Promise<number> {
    return listenAtEndpoint(this.listener, this.endpoint, this.log);
  }

  close(): void {
    this.listener.close();
    this.dispatcher?.close();
  }

  /** Serves calls on a connection, which another listener may have accepted. */
  accept(socket: Socket): void {
    this.dispatcher ??= new GrpcDispatcher(this.routes, this.endpoint.token, this.log, this.options);
    this.dispatcher.accept(socket);
  }
}
