// The messages of grpc.health.v1.Health/Check (grpc/health/v1/health.proto in grpc-proto), as HTTP/2 carries them.
// Each has one field. The stand-in loads this file, and a gRPC library would not fit in a small pod's memory limit.

export const HEALTH_CHECK_PATH = "/grpc.health.v1.Health/Check";
export const GRPC_CONTENT_TYPE = "application/grpc";

/** The values of `HealthCheckResponse.ServingStatus`, by their numbers. */
const SERVING_STATUSES = ["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"] as const;

export type ServingStatus = (typeof SERVING_STATUSES)[number];

/** gRPC puts one byte for compression and four for the length before each message. */
const PREFIX_BYTES = 5;
/** The tags of field 1 as a string, for `service`, and as an integer, for `status`. */
const SERVICE_TAG = 0x0a;
const STATUS_TAG = 0x08;
/** A byte of a varint holds seven bits, and its top bit says that another byte follows. */
const VARINT_BASE = 0x80;

function encodeVarint(value: number): number[] {
  if (value < VARINT_BASE) return [value];
  return [VARINT_BASE + (value % VARINT_BASE), ...encodeVarint(Math.floor(value / VARINT_BASE))];
}

/** Encodes a message whose only field is a varint, or a varint length and that many bytes. */
function encodeMessage(tag: number, varint: number, bytes = Buffer.alloc(0)): Buffer {
  const frame = Buffer.concat([
    Buffer.alloc(PREFIX_BYTES),
    Buffer.from([tag, ...encodeVarint(varint)]),
    bytes,
  ]);
  frame.writeUInt32BE(frame.length - PREFIX_BYTES, 1);
  return frame;
}

/** Reads the varint after a message's first tag, and where it ends. An absent field has protobuf's default of 0. */
function decodeVarint(frame: Buffer, tag: number): { value: number; end: number } {
  let value = 0;
  let end = PREFIX_BYTES + 1;
  if (frame[PREFIX_BYTES] !== tag) return { value, end };
  for (let scale = 1; end < frame.length; scale *= VARINT_BASE) {
    const byte = frame.readUInt8(end++);
    value += (byte % VARINT_BASE) * scale;
    if (byte < VARINT_BASE) break;
  }
  return { value, end };
}

export function encodeHealthRequest(service: string): Buffer {
  const name = Buffer.from(service);
  return encodeMessage(SERVICE_TAG, name.length, name);
}

/** Gives the service that a request names. The empty name stands for the whole server. */
export function decodeHealthRequest(frame: Buffer): string {
  const { value: length, end } = decodeVarint(frame, SERVICE_TAG);
  return frame.toString("utf8", end, end + length);
}

export const encodeHealthResponse = (status: ServingStatus): Buffer =>
  encodeMessage(STATUS_TAG, SERVING_STATUSES.indexOf(status));

/** Gives the name of a response's status, or its number if it has no name, as Go prints an enum. */
export function decodeHealthResponse(frame: Buffer): string {
  const { value } = decodeVarint(frame, STATUS_TAG);
  return SERVING_STATUSES[value] ?? String(value);
}
