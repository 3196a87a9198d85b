// SPDY/3.1 frames, as far as Kubernetes' clients use them. They use no settings and no flow control.

const HEAD_BYTES = 8;
const CONTROL_V3 = 0x8003;
const FIN = 1;
const SYN_STREAM = 1;
const SYN_REPLY = 2;
const RST_STREAM = 3;
const PING = 6;
const HEADERS = 8;

/** The largest frame that is accepted. kubectl's frames hold at most 32 KiB. */
export const MAX_FRAME_BYTES = 2 ** 20;

/** An error for a peer that broke the protocol or one of its limits. It ends the connection. */
export class ProtocolError extends Error {}

export type Frame =
  | { readonly type: "data"; readonly stream: number; readonly fin: boolean; readonly data: Buffer }
  /** A frame with a header block. Every block must be inflated, wanted or not, since each builds on those before it. */
  | {
      readonly type: "open" | "headers";
      readonly stream: number;
      readonly fin: boolean;
      readonly block: Buffer;
    }
  | { readonly type: "reset"; readonly stream: number }
  | { readonly type: "ping"; readonly id: number }
  | { readonly type: "other" };

function decodeFrame(head: Buffer, body: Buffer): Frame {
  const fin = (head.readUInt8(4) & FIN) !== 0;
  if (head.readInt8(0) >= 0) return { type: "data", stream: head.readUInt32BE(0), fin, data: body };
  if (head.readUInt16BE(0) !== CONTROL_V3) throw new ProtocolError("a frame is not of SPDY version 3");
  const firstWord = (leastBytes: number): number => {
    if (body.length < leastBytes) throw new ProtocolError("a control frame is too short");
    return body.readUInt32BE(0);
  };
  const stream = (leastBytes: number): number => firstWord(leastBytes) & 0x7fff_ffff;
  switch (head.readUInt16BE(2)) {
    case SYN_STREAM:
      return { type: "open", stream: stream(10), fin, block: body.subarray(10) };
    case SYN_REPLY:
    case HEADERS:
      return { type: "headers", stream: stream(4), fin, block: body.subarray(4) };
    case RST_STREAM:
      return { type: "reset", stream: stream(8) };
    case PING:
      return { type: "ping", id: firstWord(4) };
    default:
      return { type: "other" };
  }
}

/** Decodes frames, reading no more input than the caller has asked for. */
export async function* readFrames(chunks: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  let head: Buffer | undefined;
  let part = Buffer.allocUnsafe(HEAD_BYTES);
  let filled = 0;
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length || filled === part.length;) {
      const copied = chunk.copy(part, filled, at);
      at += copied;
      filled += copied;
      if (filled < part.length) break;
      if (head) yield decodeFrame(head, part);
      head = head ? undefined : part;
      const length = head ? head.readUIntBE(5, 3) : HEAD_BYTES;
      if (length > MAX_FRAME_BYTES) throw new ProtocolError(`a frame has over ${MAX_FRAME_BYTES} bytes`);
      part = Buffer.allocUnsafe(length);
      filled = 0;
    }
  }
}

function word(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function frame(firstWord: number, flags: number, ...parts: readonly Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([word(firstWord), word(flags * 2 ** 24 + length), ...parts]);
}

const control = (type: number, ...parts: readonly Buffer[]): Buffer =>
  frame(CONTROL_V3 * 2 ** 16 + type, 0, ...parts);

const ZLIB_HEADER = Buffer.from("7801", "hex");
/** An empty header block: a count of zero in a stored deflate block, and the empty block that flushes it. */
const NO_HEADERS = Buffer.from("000400fbff00000000" + "000000ffff", "hex");
const REFUSED_STREAM = 3;

export const dataFrame = (stream: number, data: Buffer): Buffer => frame(stream, 0, data);
export const finFrame = (stream: number): Buffer => frame(stream, FIN);
export const pingFrame = (id: number): Buffer => control(PING, word(id));
export const refusalFrame = (stream: number): Buffer =>
  control(RST_STREAM, word(stream), word(REFUSED_STREAM));
export const replyFrame = (stream: number, { isFirst }: { readonly isFirst: boolean }): Buffer =>
  control(SYN_REPLY, word(stream), ...(isFirst ? [ZLIB_HEADER] : []), NO_HEADERS);
