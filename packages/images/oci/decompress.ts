import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { Decompress } from "fzstd";
import { UserError } from "#base/errors";

export type Chunks = AsyncIterable<Buffer>;

const MAGIC_BYTES = 6;
export const CHUNK_BYTES = 256 * 1024;
/** Four bytes of zstd can stand for 128 KiB, so a larger piece could fill the memory in one call. */
const ZSTD_PIECE_BYTES = 2048;

const gunzip = (chunks: Chunks): Chunks =>
  pipeline(chunks, createGunzip({ chunkSize: CHUNK_BYTES }), () => {});

/** Node's own zstd is missing from version 20, and later ones stop after a file's first frame. */
async function* unzstd(chunks: Chunks): Chunks {
  const blocks: Buffer[] = [];
  const decoder = new Decompress((block) => blocks.push(Buffer.from(block)));
  for await (const chunk of chunks) {
    for (let at = 0; at < chunk.length; at += ZSTD_PIECE_BYTES) {
      decoder.push(chunk.subarray(at, at + ZSTD_PIECE_BYTES));
      yield* blocks.splice(0);
    }
  }
  decoder.push(new Uint8Array(), true);
  yield* blocks;
}

const unsupported = (name: string) => (): never => {
  throw new UserError(`it is compressed with ${name}, and only gzip and zstd can be read`);
};

/** By the first bytes, in hexadecimal. A zstd file may begin with a frame that is only to be skipped. */
const DECODERS: readonly (readonly [RegExp, (chunks: Chunks) => Chunks])[] = [
  [/^1f8b08/, gunzip],
  [/^(28b52ffd|5.2a4d18)/, unzstd],
  [/^fd377a585a00/, unsupported("xz")],
  [/^425a683.3141/, unsupported("bzip2")],
];

/** Decompresses gzip and zstd, and passes anything else through. Like containerd, it goes by content, not media type. */
export async function* decompress(chunks: Chunks): Chunks {
  const iterator = chunks[Symbol.asyncIterator]();
  let head: Buffer = Buffer.alloc(0);
  while (head.length < MAGIC_BYTES) {
    const next = await iterator.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole(): Chunks {
    yield head;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  const magic = head.toString("hex", 0, MAGIC_BYTES);
  const decode = DECODERS.find(([pattern]) => pattern.test(magic))?.[1];
  yield* decode ? decode(whole()) : whole();
}
