// The usual HTTP probe, without `node:http`, which would double its cost in JavaScript. Any other request or reply is
// left to `node:http`, so this need only recognize those about which there is no doubt.
import type { Socket } from "node:net";

/** Less than `node:http` allows for headers, and than a probe reads of a body. */
const MAX_REPLY_BYTES = 8192;
const PRINTABLE = /^[ -~]*$/;
const OK_HEAD = /^HTTP\/1\.[01] 200 [ -~]*\r\n(?:[\w-]+: [ -~]*\r\n)*\r\n/;
const CONTENT_LENGTH = /\ncontent-length: (\d{1,4})\r/i;
const UNCLEAR_LENGTH = /\n(?:transfer-encoding|upgrade|content-length:[^]*\ncontent-length):/i;

/** Writes a GET as `node:http` would. Undefined if a header is a list, as a manifest's own are, or needs checking. */
export function formatSimpleGet(
  path: string,
  headers: Readonly<Record<string, string | string[]>>,
): string | undefined {
  let text = `GET ${path} HTTP/1.1\r\n`;
  for (const [name, value] of Object.entries(headers)) {
    if (typeof value !== "string" || !PRINTABLE.test(value)) return undefined;
    text += `${name}: ${value}\r\n`;
  }
  return `${text}\r\n`;
}

/** Gives the body, if the bytes are exactly one whole reply with status 200. */
export function bodyOfSimpleReply(bytes: Buffer): string | undefined {
  const head = bytes.length <= MAX_REPLY_BYTES ? OK_HEAD.exec(bytes.toString("latin1"))?.[0] : undefined;
  if (head === undefined || UNCLEAR_LENGTH.test(head)) return undefined;
  const isWhole = Number(CONTENT_LENGTH.exec(head)?.[1]) === bytes.length - head.length;
  return isWhole ? bytes.toString("utf8", head.length) : undefined;
}

/**
 * Sends a request, and gives the body of a simple reply. For any other it gives undefined, and leaves the socket
 * paused with the whole reply still to be read.
 */
export function exchangeSimply(socket: Socket, request: string): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    let isAnswered = false;
    socket.on("error", reject).on("close", () => {
      if (!isAnswered) reject(Object.assign(new Error("socket hang up"), { code: "ECONNRESET" }));
    });
    socket.once("data", (chunk: Buffer) => {
      isAnswered = true;
      const body = bodyOfSimpleReply(chunk);
      if (body === undefined) socket.pause().unshift(chunk);
      resolve(body);
    });
    socket.write(request, "latin1");
  });
}
