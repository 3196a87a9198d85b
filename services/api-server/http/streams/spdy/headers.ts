import { constants, createInflate } from "node:zlib";
import { DICTIONARY } from "./dictionary.ts";
import { ProtocolError } from "./frames.ts";

export const MAX_HEADER_BYTES = 16 * 2 ** 10;

export type Headers = ReadonlyMap<string, string>;

function parseHeaders(bytes: Buffer): Headers {
  let at = 0;
  const take = (length: number): Buffer => {
    if (at + length > bytes.length) throw new ProtocolError("a header block is cut short");
    at += length;
    return bytes.subarray(at - length, at);
  };
  const text = (): string => take(take(4).readUInt32BE()).toString();
  const headers = new Map<string, string>();
  for (let left = take(4).readUInt32BE(); left > 0; left--) headers.set(text().toLowerCase(), text());
  return headers;
}

/** Inflates the header blocks of one connection, one at a time. */
export class HeaderReader {
  private readonly inflate = createInflate({ dictionary: DICTIONARY, flush: constants.Z_SYNC_FLUSH });

  async read(block: Buffer): Promise<Headers> {
    const { inflate } = this;
    const parts: Buffer[] = [];
    let length = 0;
    await new Promise<void>((resolve, reject) => {
      const fail = (error: Error): void => reject(new ProtocolError(`bad header block: ${error.message}`));
      inflate.removeAllListeners("data").removeAllListeners("error").on("error", fail);
      inflate.on("data", (data: Buffer) => {
        parts.push(data);
        length += data.length;
        if (length <= MAX_HEADER_BYTES) return;
        fail(new Error(`it has over ${MAX_HEADER_BYTES} bytes`));
        inflate.destroy();
      });
      inflate.write(block, (error) => (error ? fail(error) : resolve()));
    });
    return parseHeaders(Buffer.concat(parts));
  }

  close(): void {
    this.inflate.destroy();
  }
}
