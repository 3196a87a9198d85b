// The definitions that RPC clients and servers share: the types of generated service descriptions, and errors.
import type { Writer } from "protobufjs/minimal.js";

/** gRPC's status codes. */
export enum RpcCode {
  OK = 0,
  CANCELLED = 1,
  UNKNOWN = 2,
  INVALID_ARGUMENT = 3,
  DEADLINE_EXCEEDED = 4,
  NOT_FOUND = 5,
  ALREADY_EXISTS = 6,
  PERMISSION_DENIED = 7,
  RESOURCE_EXHAUSTED = 8,
  FAILED_PRECONDITION = 9,
  ABORTED = 10,
  OUT_OF_RANGE = 11,
  UNIMPLEMENTED = 12,
  INTERNAL = 13,
  UNAVAILABLE = 14,
  DATA_LOSS = 15,
  UNAUTHENTICATED = 16,
}

interface Codec {
  encode(message: never, writer?: Writer): Writer;
  decode(bytes: Uint8Array): unknown;
}

export interface MethodDescription {
  readonly path: string;
  readonly shape: "unary" | "stream" | "duplex";
  readonly request: Codec;
  readonly response: Codec;
}

export type ServiceDescription = Readonly<Record<string, MethodDescription>>;

/** A message as it is sent. Every field is optional. */
export type Outgoing<C extends Codec> = Parameters<C["encode"]>[0];
/** A message as it is received. Fields at their zero value are on the prototype, so spreading drops them. */
export type Incoming<C extends Codec> = C extends new () => infer Message ? Message : never;

export const MAX_MESSAGE_BYTES = 256 * 2 ** 20;

/** The metadata key of the credential. It is etcd's, so that etcd's clients can send it. */
export const TOKEN_KEY = "token";

export class RpcError extends Error {
  constructor(
    readonly code: RpcCode,
    message: string,
  ) {
    super(message);
  }
}

/** Builds the error for a request that cannot be served as things stand. Its message is for the user. */
export const refusal = (message: string): RpcError => new RpcError(RpcCode.FAILED_PRECONDITION, message);

export const hasRpcCode = (error: unknown, code: RpcCode): boolean =>
  error instanceof RpcError && error.code === code;

export const asBuffer = (bytes: Uint8Array): Buffer =>
  Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);

const MAX_SCRATCH_BYTES = 2 * 2 ** 20;
/**
 * A writer that is reused, because a new one doubles its buffer a dozen times on the way to a batch, and leaves
 * each as garbage.
 */
let scratch: Writer | undefined;

export function encode<C extends Codec>(codec: C, message: Outgoing<C>): Buffer {
  const given = scratch;
  // A writer that a failure leaves half-written must not be used again.
  scratch = undefined;
  const writer = codec.encode(message, given);
  const bytes = asBuffer(writer.finish());
  if (bytes.length <= MAX_SCRATCH_BYTES) scratch = writer.reset();
  return bytes;
}
