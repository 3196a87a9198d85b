import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { bodyTooLarge, MAX_BODY_BYTES, parseBody, type Body } from "../codec/body.ts";
import { badRequest } from "../errors/api-errors.ts";

const MAX_WARNINGS = 32;
/** If all the warnings together are longer than this, each is cut short. Upstream: endpoints/filters/warning.go. */
const MAX_WARNING_CHARACTERS = 4096;
const CUT_WARNING_CHARACTERS = 256;
const WRITE_BYTES = 2 ** 20;

export const JSON_TYPE = "application/json";

/** An HTTP request to the Kubernetes API, together with its response. */
export class RestCall {
  readonly path: string;
  readonly query: URLSearchParams;
  /** Decides when each chunk of a stream is written. A fault on watches replaces it. */
  holdWrite = (write: () => void, _changeCount: number): void => write();
  private readonly warnings = new Set<string>();

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
    /** The client asked to upgrade the protocol, and the HTTP server has handed over its socket. */
    readonly upgradable = false,
  ) {
    const url = request.url ?? "/";
    const mark = url.includes("?") ? url.indexOf("?") : url.length;
    this.path = url.slice(0, mark).replace(/(?<=.)\/$/, "");
    this.query = new URLSearchParams(url.slice(mark));
  }

  get mediaType(): string {
    return this.request.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() ?? "";
  }

  get accept(): string {
    return this.request.headers.accept ?? "";
  }

  /** Returns a query parameter, or undefined if it is absent or empty. */
  text(name: string): string | undefined {
    return this.query.get(name) || undefined;
  }

  flag(name: string): boolean | undefined {
    const text = this.query.get(name);
    return text === null ? undefined : !/^(0|false)$/i.test(text);
  }

  integer(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^-?\d{1,15}$/.test(text))
      throw badRequest(`${name} must be a whole number, not ${JSON.stringify(text)}`);
    return Number(text);
  }

  async body(): Promise<Body> {
    const chunks: Buffer[] = [];
    let length = 0;
    await new Promise<void>((resolve, reject) => {
      // The rest of a body that is too large is read and dropped, so that the client gets to see the refusal.
      this.request.on("data", (chunk: Buffer) => {
        length += chunk.length;
        if (length <= MAX_BODY_BYTES) chunks.push(chunk);
        else if (length - chunk.length <= MAX_BODY_BYTES) reject(bodyTooLarge());
      });
      this.request.on("end", resolve);
      this.request.on("error", () => reject(badRequest("the request body was cut short")));
    });
    return parseBody(Buffer.concat(chunks), this.mediaType);
  }

  readonly warn = (text: string): void => {
    if (this.warnings.size < MAX_WARNINGS) this.warnings.add(text);
  };

  send(code: number, body: Buffer | string, contentType = JSON_TYPE): void {
    this.response.setHeader("Content-Length", Buffer.byteLength(body));
    this.writeHead(code, contentType);
    this.response.end(body);
  }

  /** Answers 200 with JSON. A long body is sent at the client's pace, and is never whole in memory. */
  async sendParts(parts: Iterable<Buffer>): Promise<void> {
    const gathered: Buffer[] = [];
    let bytes = 0;
    let closed: AbortSignal | undefined;
    for (const part of parts) {
      gathered.push(part);
      bytes += part.length;
      if (bytes < WRITE_BYTES) continue;
      if (!closed) this.stream(JSON_TYPE);
      closed ??= this.closeSignal();
      await this.write(Buffer.concat(gathered.splice(0)), closed);
      if (closed.aborted) return;
      bytes = 0;
    }
    if (closed) this.response.end(Buffer.concat(gathered));
    else this.send(200, Buffer.concat(gathered));
  }

  /** Starts a response of unknown length. */
  stream(contentType: string): void {
    this.writeHead(200, contentType);
    this.response.flushHeaders();
  }

  /** Hands the socket over to the caller, who then writes the 101 response. */
  switchProtocols(): void {
    this.response.statusCode = 101;
    this.response.detachSocket(this.request.socket);
  }

  /** Returns a signal that aborts when the response ends or the client leaves. */
  closeSignal(): AbortSignal {
    const controller = new AbortController();
    if (this.response.destroyed || this.request.socket.destroyed) controller.abort();
    this.response.once("close", () => controller.abort());
    return controller.signal;
  }

  /**
   * Writes a chunk, and resolves when the client is ready for more or has left. A watch says how many changes
   * its chunk reports.
   */
  async write(chunk: Uint8Array, closed: AbortSignal, changeCount = 0): Promise<void> {
    if (closed.aborted) return;
    let isFull = false;
    this.holdWrite(() => {
      isFull = !this.response.writableEnded && !this.response.write(chunk);
    }, changeCount);
    if (!isFull) return;
    await once(this.response, "drain", { signal: closed }).catch(() => undefined);
  }

  private writeHead(code: number, contentType: string): void {
    if (this.warnings.size > 0) this.response.setHeader("Warning", warningHeaders([...this.warnings]));
    this.response.writeHead(code, { "Content-Type": contentType, "Cache-Control": "no-cache, private" });
  }
}

function warningHeaders(texts: readonly string[]): string[] {
  const fits = texts.join("").length <= MAX_WARNING_CHARACTERS;
  return texts.map((text) => warningHeader(fits ? text : text.slice(0, CUT_WARNING_CHARACTERS)));
}

function warningHeader(text: string): string {
  const line = text.replaceAll(/\p{Cc}/gu, " ");
  // Node writes a header's characters as single bytes, and clients read UTF-8.
  return Buffer.from(`299 - "${line.replaceAll(/["\\]/g, "\\$&")}"`).toString("latin1");
}
