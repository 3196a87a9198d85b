import { isIP, isIPv4 } from "node:net";
import type { Readable } from "node:stream";
import { checkServerIdentity } from "node:tls";
import {
  Client,
  credentials,
  Metadata,
  type ChannelCredentials,
  type ChannelOptions,
  type ServiceError,
} from "@grpc/grpc-js";
import { onAbort } from "#base/abort";
import { formatEndpoint, isSocketEndpoint, type RpcEndpoint } from "#protocol/names/endpoint";
import { decoderOf, encoderOf, MAX_MESSAGE_BYTES, RpcError, TOKEN_KEY } from "./rpc.ts";
import type { Incoming, MethodDescription, Outgoing } from "./rpc.ts";
import type { CallOptions, ConnectOptions, Duplex, RpcClient, MethodOfShape } from "./rpc-client.ts";

const CHANNEL_OPTIONS = {
  "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
  "grpc.initial_reconnect_backoff_ms": 20,
  "grpc.max_reconnect_backoff_ms": 250,
  "grpc.use_local_subchannel_pool": 1,
  "grpc.enable_http_proxy": 0,
  "grpc.enable_channelz": 0,
  "grpc.enable_retries": 0,
};

const toRpcError = ({ code, details }: { code: number; details: string }): RpcError =>
  new RpcError(code, details);

function targetOf(endpoint: RpcEndpoint): string {
  const isIpv4 = !isSocketEndpoint(endpoint) && isIPv4(endpoint.host);
  // With this scheme, grpc-js does not pass the address to its DNS resolver.
  return (isIpv4 ? "ipv4:" : "") + formatEndpoint(endpoint);
}

function credentialsFor({ tls }: ConnectOptions): ChannelCredentials {
  if (!tls) return credentials.createInsecure();
  const [ca, key, cert] = [tls.ca, tls.key, tls.cert].map((pem) => (pem ? Buffer.from(pem) : null));
  return credentials.createSsl(ca, key, cert, {
    checkServerIdentity: (_dialled, certificate) => checkServerIdentity(tls.host, certificate),
  });
}

const channelOptionsFor = ({ tls, keepalive }: ConnectOptions): ChannelOptions => ({
  ...CHANNEL_OPTIONS,
  ...(keepalive && {
    "grpc.keepalive_time_ms": keepalive.periodMs,
    "grpc.keepalive_timeout_ms": keepalive.timeoutMs,
  }),
  // TLS cannot ask for a server by its address.
  ...(tls && { "grpc.ssl_target_name_override": isIP(tls.host) ? "etcd" : tls.host }),
});

/** An RpcClient over gRPC. */
export class GrpcClient implements RpcClient {
  private client: Client;

  constructor(
    private readonly endpoint: RpcEndpoint,
    private readonly options: ConnectOptions = {},
  ) {
    this.client = this.open();
  }

  call<M extends MethodOfShape<"unary">>(
    method: M,
    request: Outgoing<M["request"]>,
    options: CallOptions = {},
  ): Promise<Incoming<M["response"]>> {
    return new Promise((resolve, reject) => {
      const call = this.client.makeUnaryRequest(
        ...codecs(method),
        request,
        this.metadata(options),
        (error, response) => {
          release();
          if (error) reject(toRpcError(error));
          else resolve(response as Incoming<M["response"]>);
        },
      );
      const release = onAbort(options.signal, () => call.cancel());
    });
  }

  stream<M extends MethodOfShape<"stream">>(
    method: M,
    request: Outgoing<M["request"]>,
    options: CallOptions = {},
  ): AsyncIterable<Incoming<M["response"]>> {
    return responsesOf(
      this.client.makeServerStreamRequest(...codecs(method), request, this.metadata(options)),
      options,
    );
  }

  duplex<M extends MethodOfShape<"duplex">>(
    method: M,
    options: CallOptions = {},
  ): Duplex<Outgoing<M["request"]>, Incoming<M["response"]>> {
    const call = this.client.makeBidiStreamRequest(...codecs(method), this.metadata(options));
    const writers = new Set<() => void>();
    let ended = false;
    call.once("status", () => {
      ended = true;
      for (const release of writers) release();
    });
    return {
      send: (message) => void call.write(message),
      write: (message) =>
        new Promise((resolve) => {
          if (ended) return resolve();
          const release = (): void => {
            writers.delete(release);
            resolve();
          };
          writers.add(release);
          call.write(message, release);
        }),
      responses: responsesOf(call, options),
      cancel: () => call.cancel(),
    };
  }

  reconnect(): void {
    this.client.close();
    this.client = this.open();
  }

  close(): void {
    this.client.close();
  }

  private open(): Client {
    return new Client(targetOf(this.endpoint), credentialsFor(this.options), channelOptionsFor(this.options));
  }

  private metadata({ waitForServer = false, metadata: entries = {} }: CallOptions): Metadata {
    const metadata = new Metadata({ waitForReady: waitForServer });
    if (this.endpoint.token) metadata.set(TOKEN_KEY, this.endpoint.token);
    for (const [key, value] of Object.entries(entries)) metadata.set(key, value);
    return metadata;
  }
}

const codecs = ({
  path,
  request,
  response,
}: MethodDescription): [string, (message: unknown) => Buffer, (bytes: Buffer) => unknown] => [
  path,
  encoderOf(request),
  decoderOf(response),
];

function responsesOf<T>(call: Readable & { cancel(): void }, { signal }: CallOptions): AsyncIterable<T> {
  const release = onAbort(signal, () => call.cancel());
  // The listener is added at once, since the call may fail before anyone reads, or after the reader has left.
  let failure: RpcError | undefined;
  call.on("error", (error: ServiceError) => (failure = toRpcError(error)));
  return (async function* read(): AsyncGenerator<T> {
    try {
      if (!failure) yield* call as AsyncIterable<T>;
    } catch (error) {
      throw failure ?? error;
    } finally {
      release();
      call.cancel();
    }
    if (failure) throw failure;
  })();
}
