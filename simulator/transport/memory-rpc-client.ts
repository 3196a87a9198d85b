import { onAbort } from "#base/abort";
import {
  RpcCode,
  RpcError,
  TOKEN_KEY,
  type Incoming,
  type MethodDescription,
  type Outgoing,
} from "#transport/rpc";
import type { CallOptions, Duplex, RpcClient, MethodOfShape } from "#transport/rpc-client";
import { MemoryCall } from "./memory-call.ts";
import type { SimulatedProcess } from "./process.ts";

/** Takes a new call to its server. */
export type Dial = (call: MemoryCall, waitForServer: boolean) => void;

const responsesOf = <T>(call: MemoryCall): AsyncIterable<T> =>
  call.responses.read(() => call.cancel()) as AsyncIterable<T>;

/** An RpcClient for a server in the same Node process. */
export class MemoryRpcClient implements RpcClient {
  constructor(
    private readonly dial: Dial,
    private readonly token: string,
    private readonly process: SimulatedProcess,
  ) {}

  async call<M extends MethodOfShape<"unary">>(
    method: M,
    request: Outgoing<M["request"]>,
    options?: CallOptions,
  ): Promise<Incoming<M["response"]>> {
    const call = this.open(method, options);
    call.sendRequest(request);
    for await (const response of responsesOf<Incoming<M["response"]>>(call)) return response;
    throw new RpcError(RpcCode.INTERNAL, "No message received");
  }

  stream<M extends MethodOfShape<"stream">>(
    method: M,
    request: Outgoing<M["request"]>,
    options?: CallOptions,
  ): AsyncIterable<Incoming<M["response"]>> {
    const call = this.open(method, options);
    call.sendRequest(request);
    return responsesOf(call);
  }

  duplex<M extends MethodOfShape<"duplex">>(
    method: M,
    options?: CallOptions,
  ): Duplex<Outgoing<M["request"]>, Incoming<M["response"]>> {
    const call = this.open(method, options);
    return {
      send: (message) => call.sendRequest(message),
      write: (message) => Promise.resolve(call.sendRequest(message)),
      responses: responsesOf(call),
      cancel: () => call.cancel(),
    };
  }

  reconnect(): void {
    // Each call finds its server anew, so there is no connection to replace.
  }

  close(): void {
    // Calls that are open go on, as they do with gRPC, and nothing else is held.
  }

  private open(
    method: MethodDescription,
    { signal, waitForServer = false, metadata }: CallOptions = {},
  ): MemoryCall {
    const call = new MemoryCall(method, metadata?.[TOKEN_KEY] ?? this.token, this.process);
    call.onEnd(this.process.closeOnKill(() => call.cancel()));
    call.onEnd(onAbort(signal, () => call.cancel()));
    if (!call.hasEnded) this.dial(call, waitForServer);
    return call;
  }
}
