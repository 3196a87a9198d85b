import type { RpcEndpoint } from "#protocol/names/endpoint";
import { GrpcChannel } from "./grpc-channel.ts";
import { GrpcClientCall } from "./grpc-client-call.ts";
import { CONTENT_TYPE } from "./grpc-wire.ts";
import { RpcCode, RpcError, TOKEN_KEY, type Incoming, type MethodDescription, type Outgoing } from "./rpc.ts";
import type { CallOptions, ConnectOptions, Duplex, RpcClient, MethodOfShape } from "./rpc-client.ts";

/** An RpcClient over gRPC. */
export class GrpcClient implements RpcClient {
  private channel: GrpcChannel;

  constructor(
    private readonly endpoint: RpcEndpoint,
    private readonly options: ConnectOptions = {},
  ) {
    this.channel = new GrpcChannel(endpoint, options);
  }

  async call<M extends MethodOfShape<"unary">>(
    method: M,
    request: Outgoing<M["request"]>,
    options: CallOptions = {},
  ): Promise<Incoming<M["response"]>> {
    const call = this.open(method, options);
    call.send(request);
    let response: Incoming<M["response"]> | undefined;
    for await (const message of call.responses()) response ??= message;
    if (response === undefined) throw new RpcError(RpcCode.INTERNAL, "No message received");
    return response;
  }

  stream<M extends MethodOfShape<"stream">>(
    method: M,
    request: Outgoing<M["request"]>,
    options: CallOptions = {},
  ): AsyncIterable<Incoming<M["response"]>> {
    const call = this.open(method, options);
    call.send(request);
    return call.responses();
  }

  duplex<M extends MethodOfShape<"duplex">>(
    method: M,
    options: CallOptions = {},
  ): Duplex<Outgoing<M["request"]>, Incoming<M["response"]>> {
    const call = this.open(method, options);
    return {
      send: (message) => call.send(message),
      write: (message) => new Promise((resolve) => call.send(message, resolve)),
      responses: call.responses(),
      cancel: call.cancel,
    };
  }

  reconnect(): void {
    this.channel.close();
    this.channel = new GrpcChannel(this.endpoint, this.options);
  }

  close(): void {
    this.channel.close();
  }

  private open<M extends MethodDescription>(
    method: M,
    options: CallOptions,
  ): GrpcClientCall<Incoming<M["response"]>> {
    const headers = {
      ":method": "POST",
      ":path": method.path,
      "content-type": CONTENT_TYPE,
      te: "trailers",
      [TOKEN_KEY]: this.endpoint.token || undefined,
      ...options.metadata,
    };
    return new GrpcClientCall(this.channel, method, headers, options);
  }
}
