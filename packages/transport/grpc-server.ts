import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { Server, ServerCredentials, type sendUnaryData, type ServerDuplexStream } from "@grpc/grpc-js";
import type { Logger } from "pino";
import { messageOf } from "#base/errors";
import { tokenMatches } from "#base/tokens";
import type { Endpoint } from "#protocol/messages/launch";
import { formatAddress } from "#protocol/names/network";
import { decoderOf, encoderOf, MAX_MESSAGE_BYTES, RpcCode, RpcError, TOKEN_KEY } from "./rpc.ts";
import type { MethodDescription, ServiceDescription } from "./rpc.ts";
import type { Handlers, RpcServer, StreamCall } from "./rpc-server.ts";

/** A dead node closes nothing. Unlike a ping, TCP's probe is answered for a client that is only frozen. */
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 5000 };

type AnyCall = ServerDuplexStream<unknown, unknown> & { readonly request?: unknown };
type AnyHandler = (input: unknown, call: StreamCall<unknown>) => unknown;

/** An RpcServer over gRPC. */
export class GrpcServer implements RpcServer {
  private readonly server = new Server({
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.enable_channelz": 0,
  });

  private readonly listener = createServer(SOCKET_OPTIONS);

  /** For each open call, the function that fails it. */
  private readonly open = new Set<(error: unknown) => void>();

  private readonly tokenless = new Set<MethodDescription>();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly log: Logger,
  ) {}

  add<S extends ServiceDescription>(service: S, handlers: Handlers<S>, { checksCallers = false } = {}): this {
    for (const [name, method] of Object.entries(service)) {
      const handler = (handlers[name] as AnyHandler).bind(handlers);
      if (checksCallers) this.tokenless.add(method);
      const serve = (call: AnyCall, reply?: sendUnaryData<unknown>): void =>
        void this.serve(method, handler, call, reply);
      const type = { unary: "unary", stream: "serverStream", duplex: "bidi" }[method.shape];
      this.server.register(method.path, serve, encoderOf(method.response), decoderOf(method.request), type);
    }
    return this;
  }

  async listen(): Promise<number> {
    const { listener, endpoint, log } = this;
    const injector = this.server.createConnectionInjector(ServerCredentials.createInsecure());
    listener.on("connection", (socket) => injector.injectConnection(socket));
    try {
      await once(listener.listen(endpoint.port, endpoint.host), "listening");
    } catch (error) {
      throw new Error(`cannot listen on ${formatAddress(endpoint)}: ${messageOf(error)}`, { cause: error });
    }
    listener.on("error", (err) => log.warn({ err }, "cannot accept"));
    return (listener.address() as AddressInfo).port;
  }

  close(): void {
    // Without channelz, grpc-js keeps no list of connections, and would let open calls run on.
    for (const fail of this.open) fail(new RpcError(RpcCode.UNAVAILABLE, "the server is shutting down"));
    this.listener.close();
    this.server.forceShutdown();
  }

  private async serve(
    method: MethodDescription,
    handler: AnyHandler,
    call: AnyCall,
    reply?: sendUnaryData<unknown>,
  ): Promise<void> {
    const ended = new AbortController();
    const { signal } = ended;
    call.once("cancelled", () => ended.abort());
    let drained: Promise<void> | undefined;
    const afterDrain = (): void => (drained = undefined);
    const send = async (message: unknown): Promise<void> => {
      if (signal.aborted || call.write(message)) return;
      await (drained ??= once(call, "drain", { signal }).then(afterDrain, afterDrain));
    };
    const fail = (error: unknown): void => {
      if (signal.aborted) return;
      if (!(error instanceof RpcError)) this.log.error({ err: error, method: method.path }, "call failed");
      const failure = {
        code: error instanceof RpcError ? error.code : RpcCode.INTERNAL,
        details: messageOf(error),
      };
      if (reply) reply(failure);
      else call.emit("error", failure);
      ended.abort();
    };
    this.open.add(fail);
    try {
      const given = String(call.metadata.get(TOKEN_KEY)[0] ?? "");
      if (!this.tokenless.has(method) && !tokenMatches(given, this.endpoint.token)) {
        throw new RpcError(RpcCode.UNAUTHENTICATED, "missing or wrong credential");
      }
      const input = method.shape === "duplex" ? call.iterator({ destroyOnReturn: false }) : call.request;
      const response = await handler(input, { signal, send, backlog: () => call.writableLength });
      if (signal.aborted) return;
      if (reply) reply(null, response);
      else call.end();
    } catch (error) {
      fail(error);
    } finally {
      this.open.delete(fail);
      ended.abort();
    }
  }
}
