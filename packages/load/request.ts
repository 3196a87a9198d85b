// Validates a load's request. The command line does this before anything starts, and the generator does it again.
const MAX_BODY_BYTES = 2 ** 20;
const MAX_HEADER_BYTES = 32 * 2 ** 10;
const TOKEN = /^[\w!#$%&'*+.^`|~-]{1,256}$/;
const FRAMING = /^(content-length|transfer-encoding|connection|upgrade)$/i;

export interface LoadRequest {
  readonly method: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: Uint8Array;
}

export function problemWithRequest({ method, headers, body }: LoadRequest): string | undefined {
  if (!/^[A-Z]{1,16}$/.test(method) || method === "CONNECT") {
    return `${JSON.stringify(method)} is not a method that load can send; use one such as GET or POST`;
  }
  for (const [name, value] of Object.entries(headers)) {
    if (!TOKEN.test(name)) return `${JSON.stringify(name)} cannot name a header`;
    if (FRAMING.test(name))
      return `the ${name} header follows from the body and from keep-alive; leave it out`;
    if (/(?!\t)\p{Cc}/u.test(value)) return `the ${name} header must be one line of text`;
  }
  if (Buffer.byteLength(Object.entries(headers).flat().join("")) > MAX_HEADER_BYTES) {
    return `the headers may hold ${MAX_HEADER_BYTES / 2 ** 10} KiB at most`;
  }
  return body.length > MAX_BODY_BYTES
    ? `the body may hold ${MAX_BODY_BYTES / 2 ** 20} MiB at most`
    : undefined;
}
