// Words the failures of a call as Go does, since people search for those words.
import { checkServerIdentity, type PeerCertificate } from "node:tls";
import { isIP } from "node:net";
import { TimeoutError } from "#base/clock";
import { messageOf } from "#base/errors";

const BAD_CERTIFICATE = "tls: failed to verify certificate: x509:";
const UNKNOWN_AUTHORITY = `${BAD_CERTIFICATE} certificate signed by unknown authority`;
const OUT_OF_DATE = `${BAD_CERTIFICATE} certificate has expired or is not yet valid`;
const MAX_QUOTED_CHARACTERS = 2048;

const DIAL_ERRORS = new Map([
  ["ECONNREFUSED", "connection refused"],
  ["EHOSTUNREACH", "no route to host"],
  ["ENETUNREACH", "network is unreachable"],
]);

const OTHER_ERRORS = new Map([
  ["ECONNRESET", "EOF"],
  ["EPROTO", "http: server gave HTTP response to HTTPS client"],
  ["DEPTH_ZERO_SELF_SIGNED_CERT", UNKNOWN_AUTHORITY],
  ["SELF_SIGNED_CERT_IN_CHAIN", UNKNOWN_AUTHORITY],
  ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", UNKNOWN_AUTHORITY],
  ["UNABLE_TO_GET_ISSUER_CERT_LOCALLY", UNKNOWN_AUTHORITY],
  ["CERT_SIGNATURE_FAILURE", UNKNOWN_AUTHORITY],
  ["CERT_HAS_EXPIRED", OUT_OF_DATE],
  ["CERT_NOT_YET_VALID", OUT_OF_DATE],
]);

export function connectionErrorText(error: unknown): string {
  if (error instanceof TimeoutError) return "context deadline exceeded";
  const { code = "", address, port } = error as { code?: string; address?: string; port?: number };
  const dial = DIAL_ERRORS.get(code);
  return dial
    ? `dial tcp ${address}:${port}: connect: ${dial}`
    : (OTHER_ERRORS.get(code) ?? messageOf(error));
}

/** Checks that a certificate is for the host. Unlike Node, Go does not fall back to the Common Name. */
export function checkHostName(host: string, certificate: PeerCertificate): Error | undefined {
  const { subjectaltname = "" } = certificate;
  const prefix = isIP(host) ? "IP Address:" : "DNS:";
  const names = subjectaltname
    .split(", ")
    .flatMap((name) => (name.startsWith(prefix) ? [name.slice(prefix.length)] : []));
  const mismatch = checkServerIdentity(host, certificate);
  const refuse = (why: string): Error => new Error(`${BAD_CERTIFICATE} ${why}`);
  if (names.length > 0)
    return mismatch && refuse(`certificate is valid for ${names.join(", ")}, not ${host}`);
  if (isIP(host))
    return refuse(`cannot validate certificate for ${host} because it doesn't contain any IP SANs`);
  return mismatch
    ? refuse(`certificate is not valid for any names, but wanted to match ${host}`)
    : refuse("certificate relies on legacy Common Name field, use SANs instead");
}

const STATUS_TEXTS = new Map([
  [400, "the server rejected our request for an unknown reason"],
  [401, "the server has asked for the client to provide credentials"],
  [404, "the server could not find the requested resource"],
  [405, "the server does not allow this method on the requested resource"],
  [429, "the server has received too many requests and has asked us to try again later"],
  [503, "the server is currently unable to handle the request"],
  [
    504,
    "the server was unable to return a response in the time allotted, but may still be processing the request",
  ],
]);

/** Upstream: `NewGenericServerResponse` in staging/src/k8s.io/apimachinery/pkg/api/errors/errors.go. */
export function statusErrorText(code: number, body: string): string {
  const text = body.slice(0, MAX_QUOTED_CHARACTERS).trim();
  if (code === 403) return text;
  const other =
    code >= 500
      ? `an error on the server (${JSON.stringify(text)}) has prevented the request from succeeding`
      : `the server responded with the status code ${code} but did not return more information`;
  return STATUS_TEXTS.get(code) ?? other;
}
