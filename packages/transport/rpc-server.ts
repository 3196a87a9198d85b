import type { Incoming, MethodDescription, Outgoing, ServiceDescription } from "./rpc.ts";

export interface ServerCall {
  /** Aborts when the call ends, from either side. */
  readonly signal: AbortSignal;
}

export interface StreamCall<Response> extends ServerCall {
  /** Queues the message at once and in order. Await it to keep pace with the reader. Never rejects. */
  readonly send: (message: Response) => Promise<void>;
  /** Messages queued that the transport has not taken. */
  readonly backlog: () => number;
}

/** A stream ends when its handler resolves. Throw RpcError to choose the status. */
export type Handler<M extends MethodDescription> = {
  unary: (
    request: Incoming<M["request"]>,
    call: ServerCall,
  ) => Outgoing<M["response"]> | Promise<Outgoing<M["response"]>>;
  stream: (request: Incoming<M["request"]>, call: StreamCall<Outgoing<M["response"]>>) => Promise<void>;
  duplex: (
    requests: AsyncIterable<Incoming<M["request"]>>,
    call: StreamCall<Outgoing<M["response"]>>,
  ) => Promise<void>;
}[M["shape"]];

export type Handlers<S extends ServiceDescription> = { readonly [K in keyof S]: Handler<S[K]> };

export interface ServiceOptions {
  /** The service is asked for no token, because it is how a caller gets one. */
  readonly checksCallers?: boolean;
}

/** An RPC server that answers only callers who hold its endpoint's token. */
export interface RpcServer {
  add<S extends ServiceDescription>(service: S, handlers: Handlers<S>, options?: ServiceOptions): this;
  /** Resolves with the port, which is a free one if the endpoint's is 0. */
  listen(): Promise<number>;
  close(): void;
}
