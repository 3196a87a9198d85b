// Requests to registries: redirects, proxies, retries, and the errors that come of them.
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { Clock } from "#base/clock";
import { errnoOf, UserError } from "#base/errors";
import { realSeconds } from "#base/time";
import { isJsonObject } from "#kube/json";
import { causeOf, MAX_REDIRECTS, proxyFor, redirectOf, routeOf, sendRequest } from "#toolbox/http-request";

const MAX_ATTEMPTS = 5;
/** Docker Hub's limit on pulls lifts after hours, and the user should hear of that at once. */
const MAX_RETRY_AFTER_SECONDS = 60;
const MAX_ERROR_BYTES = 64 * 1024;
const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504];
const TRANSIENT_ERRNOS = ["ECONNRESET", "EPIPE", "ETIMEDOUT", "ERR_STREAM_PREMATURE_CLOSE"];

export type FailureKind = "not-found" | "denied" | "transient" | "not-tls" | "other";

export class RegistryError extends UserError {
  constructor(
    readonly kind: FailureKind,
    message: string,
    /** The `Retry-After` header of the answer. */
    readonly retryAfter?: string,
  ) {
    super(message);
  }
}

export interface RetryDeps {
  readonly clock: Clock;
  readonly remark: (text: string) => void;
}

export interface Request {
  readonly method?: "GET" | "HEAD" | "POST";
  readonly headers?: OutgoingHttpHeaders;
  readonly body?: string;
  readonly authorization?: string;
}

/** A response, with the request that it answers: the last one, if there were redirects. */
export interface Answer {
  readonly method: string;
  readonly url: URL;
  readonly status: number;
  readonly message: IncomingMessage;
}

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(hostname);

/** Turns a failure of a connection into a RegistryError. */
export function connectionError(error: unknown, url: URL, proxy?: URL): RegistryError {
  const code = errnoOf(error) ?? "";
  const isPlain = code === "EPROTO" || code === "ERR_SSL_WRONG_VERSION_NUMBER";
  const cause = isPlain ? "the server does not speak HTTPS" : causeOf(error);
  const kind = TRANSIENT_ERRNOS.includes(code) ? "transient" : "other";
  return new RegistryError(
    isPlain ? "not-tls" : kind,
    `failed to do request to ${routeOf(url, proxy)}: ${cause}`,
  );
}

/**
 * Sends a request and follows its redirects. Credentials go only to the first origin: a registry redirects to storage
 * that is another party's, and S3 refuses a signed URL that comes with them.
 */
export async function send(
  first: URL,
  { method = "GET", headers, body, authorization }: Request,
): Promise<Answer> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const proxy = isLoopback(url) ? undefined : proxyFor(url);
    const isFirstOrigin = url.origin === first.origin;
    const all = {
      ...headers,
      "user-agent": "kubedrill",
      ...(isFirstOrigin && authorization && { authorization }),
    };
    try {
      const message = await sendRequest(url, { proxy, method, headers: all, body });
      // A body holds a credential, so it is not sent on.
      const next = body === undefined ? redirectOf(url, message) : undefined;
      if (!next) return { method, url, status: message.statusCode ?? 0, message };
      message.destroy();
      url = next;
    } catch (error) {
      throw connectionError(error, url, proxy);
    }
  }
  throw new RegistryError("other", `${routeOf(first)} redirects more than ${MAX_REDIRECTS} times`);
}

export async function* chunksOf({ url, message }: Answer): AsyncIterable<Buffer> {
  try {
    yield* message as AsyncIterable<Buffer>;
  } catch (error) {
    throw connectionError(error, url);
  }
}

export async function bodyOf(answer: Answer, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunksOf(answer)) {
    length += chunk.length;
    if (length > maxBytes)
      throw new RegistryError("other", `${routeOf(answer.url)} sent more than ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** The JSON object in a body. Empty if the body is anything else. */
export async function jsonBodyOf(
  answer: Answer,
  maxBytes: number,
): Promise<Readonly<Record<string, unknown>>> {
  const text = (await bodyOf(answer, maxBytes)).toString();
  try {
    const value: unknown = JSON.parse(text);
    return isJsonObject(value) ? value : {};
  } catch {
    return {};
  }
}

function kindOf(status: number): FailureKind {
  if (status === 404) return "not-found";
  if (status === 401 || status === 403) return "denied";
  return TRANSIENT_STATUSES.includes(status) ? "transient" : "other";
}

/** The error for an answer that is no success, with the registry's own explanation. */
export async function statusError(answer: Answer): Promise<RegistryError> {
  const { method, url, status, message } = answer;
  const body = await jsonBodyOf(answer, MAX_ERROR_BYTES).catch(() => undefined);
  const [first] = Array.isArray(body?.errors) ? (body.errors as unknown[]) : [];
  const said = isJsonObject(first) ? first.message : body?.details;
  const explanation = typeof said === "string" && said ? ` - Server message: ${said.slice(0, 500)}` : "";
  return new RegistryError(
    kindOf(status),
    `unexpected status from ${method} request to ${routeOf(url)}: ${status} ${message.statusMessage}${explanation}`,
    message.headers["retry-after"],
  );
}

/** The seconds to wait before the next attempt, or undefined to give up. `Retry-After` is seconds or a date. */
export function retryDelayOf(error: unknown, attempt: number, nowMs: number): number | undefined {
  if (!(error instanceof RegistryError) || error.kind !== "transient" || attempt >= MAX_ATTEMPTS)
    return undefined;
  const { retryAfter = "" } = error;
  const asked = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - nowMs) / 1000;
  if (Number.isNaN(asked)) return 2 ** (attempt - 1);
  return asked > MAX_RETRY_AFTER_SECONDS ? undefined : Math.max(0, Math.ceil(asked));
}

export async function retrying<T>({ clock, remark }: RetryDeps, work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      const seconds = retryDelayOf(error, attempt, clock.now().epochMs);
      if (seconds === undefined) throw error;
      remark(`Trying again in ${seconds} s, after: ${(error as Error).message}`);
      await clock.sleep(realSeconds(seconds));
    }
  }
}
