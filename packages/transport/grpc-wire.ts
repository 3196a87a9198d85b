// gRPC's messages and statuses as HTTP/2 carries them. See doc/PROTOCOL-HTTP2.md in grpc/grpc.
//
// Every component speaks gRPC, and grpc-js would add 5 MiB to each process and more than double the cost of a call.
// Components need none of its name resolution, load balancing, retries or compression.
import type { IncomingHttpHeaders, OutgoingHttpHeaders, SessionOptions } from "node:http2";
import { unescape } from "node:querystring";
import { MAX_MESSAGE_BYTES, RpcCode, RpcError } from "./rpc.ts";

export const CONTENT_TYPE = "application/grpc";

export const SESSION_OPTIONS: SessionOptions = {
  // By default, Node refuses new calls while 10 MB wait to be sent.
  maxSessionMemory: 2 ** 20,
};

/** One byte for compression, and four for the length. */
const PREFIX_BYTES = 5;
/** Escaping may triple a status message, and a header holds 64 KiB. */
const MAX_STATUS_MESSAGE_BYTES = 20_000;

export function frameOf(message: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + message.length);
  frame[0] = 0;
  frame.writeUInt32BE(message.length, 1);
  frame.set(message, PREFIX_BYTES);
  return frame;
}

/** Finds the messages in a stream's data, however that is divided into chunks. */
export class FrameReader {
  private chunks: Buffer[] = [];
  private heldBytes = 0;
  /** The length of the next frame, or of its prefix until that has come. */
  private neededBytes = PREFIX_BYTES;

  get isWithinFrame(): boolean {
    return this.heldBytes > 0;
  }

  /** Returns the messages that the chunk completes. Throws RpcError for one that is compressed or too large. */
  read(chunk: Buffer): Buffer[] {
    this.chunks.push(chunk);
    this.heldBytes += chunk.length;
    if (this.heldBytes < this.neededBytes) return [];

    const messages: Buffer[] = [];
    let rest = this.chunks.length === 1 ? chunk : Buffer.concat(this.chunks, this.heldBytes);
    for (;;) {
      this.neededBytes = PREFIX_BYTES + (rest.length < PREFIX_BYTES ? 0 : messageLengthIn(rest));
      if (rest.length < this.neededBytes) break;
      messages.push(rest.subarray(PREFIX_BYTES, this.neededBytes));
      rest = rest.subarray(this.neededBytes);
    }
    this.chunks = rest.length > 0 ? [rest] : [];
    this.heldBytes = rest.length;
    return messages;
  }
}

function messageLengthIn(frame: Buffer): number {
  if (frame[0] !== 0) throw new RpcError(RpcCode.UNIMPLEMENTED, "compressed messages are not supported");
  const length = frame.readUInt32BE(1);
  if (length <= MAX_MESSAGE_BYTES) return length;
  throw new RpcError(
    RpcCode.RESOURCE_EXHAUSTED,
    `a message has ${length} bytes, and the limit is ${MAX_MESSAGE_BYTES}`,
  );
}

/** How a call ended. */
export type CallStatus = RpcError | "ok";

export function statusHeaders(status: CallStatus): OutgoingHttpHeaders {
  if (status === "ok") return { "grpc-status": RpcCode.OK };
  const message = Buffer.from(status.message).toString("utf8", 0, MAX_STATUS_MESSAGE_BYTES);
  return { "grpc-status": status.code, "grpc-message": encodeURI(message) };
}

/** Returns the status in a response's trailers, or in the headers of a response that has no body. */
export function statusIn(headers: IncomingHttpHeaders): CallStatus | undefined {
  if (headers["grpc-status"] === undefined) return undefined;
  const code: RpcCode = Number(headers["grpc-status"]);
  return code === RpcCode.OK ? "ok" : new RpcError(code, unescape(String(headers["grpc-message"] ?? "")));
}
