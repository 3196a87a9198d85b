import type { Incoming, MethodDescription, Outgoing } from "./rpc.ts";

export interface CallOptions {
  /** Cancels the call. `Clock.within` gives one for a time limit. */
  readonly signal?: AbortSignal;
  /** Whether to wait for a server that is not up, instead of failing at once with UNAVAILABLE. */
  readonly waitForServer?: boolean;
  readonly metadata?: Readonly<Record<string, string>>;
}

export interface Duplex<Request, Response> {
  readonly send: (message: Request) => void;
  /** Sends, and resolves once the transport has taken the message or the call has ended. Never rejects. */
  readonly write: (message: Request) => Promise<void>;
  /** The server's messages. Leaving a loop over them cancels the call. */
  readonly responses: AsyncIterable<Response>;
  readonly cancel: () => void;
}

export type MethodOfShape<Shape> = MethodDescription & { readonly shape: Shape };

/** A connection to one RPC server. Calls name a method of a generated service, and fail with RpcError. */
export interface RpcClient {
  call<M extends MethodOfShape<"unary">>(
    method: M,
    request: Outgoing<M["request"]>,
    options?: CallOptions,
  ): Promise<Incoming<M["response"]>>;
  /** Makes a call with a stream of responses. Leaving a loop over them cancels the call. */
  stream<M extends MethodOfShape<"stream">>(
    method: M,
    request: Outgoing<M["request"]>,
    options?: CallOptions,
  ): AsyncIterable<Incoming<M["response"]>>;
  duplex<M extends MethodOfShape<"duplex">>(
    method: M,
    options?: CallOptions,
  ): Duplex<Outgoing<M["request"]>, Incoming<M["response"]>>;
  /** Replaces the connection after a time-out: TCP can take minutes to notice that a link which dropped packets is back. */
  reconnect(): void;
  close(): void;
}

export interface ConnectOptions {
  /** Encrypts the connection. The server's certificate must name `host`. Keys and certificates are PEM. */
  readonly tls?: {
    readonly host: string;
    readonly ca?: string;
    readonly cert?: string;
    readonly key?: string;
  };
  /** Pings the server while a call is open, and drops the connection if no answer comes in time. */
  readonly keepalive?: { readonly periodMs: number; readonly timeoutMs: number };
}
