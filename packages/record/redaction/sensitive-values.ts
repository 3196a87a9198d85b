// The values that a Secret or a load holds, and the forms in which a program or an error may quote them.
import { isUtf8 } from "node:buffer";
import { unescape } from "node:querystring";
import { isJsonObject } from "#kube/json";
import { mappingAt, textAt, valueAt } from "#kube/loose-json";
import type { Load } from "#load/plan";
import { LONG_VALUE_LENGTH } from "./value-index.ts";

export interface NamedValue {
  /** The value's key in a Secret, or the name of its header, parameter or variable. */
  readonly name: string;
  readonly value: string;
}

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** Only this much of a value is searched for parts, and a longer value is not encoded. */
const MAX_SEARCHED_LENGTH = 64 * 1024;
/** In `key=value` or `key: value`, a shorter value counts only if its key suggests a credential. */
const MIN_PART_LENGTH = 8;
const CREDENTIAL_KEY = /pass|pwd|pin|token|secret|key|auth|session|sig/i;
const PAIR = /(?<![\w.-])([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'&;,{}]+))/g;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/]+)@/g;
/** Headers that say how to read or route a request, and not who sent it. */
const PUBLIC_HEADER = /^(accept|content-|cache-control$|host$|user-agent$)/i;

export function fromBase64(encoded: string): string | undefined {
  const bytes = Buffer.from(encoded, "base64");
  return /^[\w+/=\s-]*$/.test(encoded) && isUtf8(bytes) ? bytes.toString() : undefined;
}

/** The value as JSON, a URL and base64 would write it. */
export function encodingsOf(value: string): string[] {
  if (value.length > MAX_SEARCHED_LENGTH) return [];
  const bytes = Buffer.from(value);
  const base64 = bytes.toString("base64");
  return [JSON.stringify(value).slice(1, -1), encodeURIComponent(bytes.toString()), base64];
}

/** The value, and the parts that a program may log by themselves: its lines, and the settings in it. */
export function withParts(whole: NamedValue): NamedValue[] {
  const text = whole.value.slice(0, MAX_SEARCHED_LENGTH);
  const lines = text.split("\n").filter((line) => line.trim().length >= LONG_VALUE_LENGTH);
  const pairs = [...text.matchAll(PAIR)]
    .map(([, name = "", quoted, singleQuoted, bare]) => ({
      name,
      value: quoted ?? singleQuoted ?? bare ?? "",
    }))
    .filter(({ name, value }) => value.length >= MIN_PART_LENGTH || CREDENTIAL_KEY.test(name));
  const passwords = [...text.matchAll(URL_PASSWORD)].map(([, value = ""]) => ({ name: "password", value }));
  return [
    whole,
    ...lines.map((value) => ({ ...whole, value })),
    ...[...pairs, ...passwords].flatMap((part) => [part, { ...part, value: unescape(part.value) }]),
  ];
}

/** The values of a Secret's `data` or `stringData`. An invalid manifest may have any type of value there. */
const valuesUnder = (secret: unknown, key: string): NamedValue[] =>
  Object.entries(mappingAt(secret, key)).flatMap(([name, value]) =>
    value === null ? [] : [{ name, value: typeof value === "string" ? value : JSON.stringify(value) }],
  );

function lastAppliedOf(secret: unknown): unknown {
  const text = mappingAt(secret, "metadata.annotations")[LAST_APPLIED];
  try {
    return typeof text === "string" ? JSON.parse(text) : undefined;
  } catch {
    return { stringData: { [LAST_APPLIED]: text } };
  }
}

/** An operation of a JSON patch, as the mapping that it would make. */
function mappingOf(operation: unknown): unknown {
  const keys = (textAt(operation, "path") ?? "").split("/").slice(1);
  return keys.reduceRight(
    (inner, key) => ({ [key.replaceAll("~1", "/").replaceAll("~0", "~")]: inner }),
    valueAt(operation, "value") ?? null,
  );
}

/** The values of a Secret, or of a merge patch or JSON patch to one. The Secret need not be valid. */
export function valuesOfSecret(secret: unknown): NamedValue[] {
  if (Array.isArray(secret)) return secret.map(mappingOf).flatMap(valuesOfSecret);
  if (!isJsonObject(secret)) return [];
  const encoded = valuesUnder(secret, "data");
  const decoded = encoded.map(({ name, value }) => ({ name, value: fromBase64(value) ?? "" }));
  // An API error may quote the whole of a `data` that is no mapping.
  const misplaced = ["data", "stringData"].map((name) => ({ name, value: textAt(secret, name) ?? "" }));
  return [
    ...encoded,
    ...[...decoded, ...valuesUnder(secret, "stringData"), ...misplaced].flatMap(withParts),
    ...valuesOfSecret(lastAppliedOf(secret)),
  ];
}

/** The query string of a path, or the empty string. */
export const queryOf = (path: string): string => /\?(.*)/.exec(path)?.[1] ?? "";

function valuesOfHeader([name, value]: [string, string]): NamedValue[] {
  if (PUBLIC_HEADER.test(name)) return [];
  const [, scheme, token = ""] = /^(\w+) +(\S+)$/.exec(value) ?? [];
  const login = scheme?.toLowerCase() === "basic" ? (fromBase64(token) ?? "") : "";
  return [value, token, login, login.slice(login.indexOf(":") + 1)].map((part) => ({ name, value: part }));
}

export function valuesOfRequest({
  path,
  headers,
  body,
}: Pick<Load, "path" | "headers" | "body">): NamedValue[] {
  return [
    { name: "query", value: queryOf(path) },
    { name: "body", value: Buffer.from(body ?? []).toString() },
    ...Object.entries(headers ?? {}).flatMap(valuesOfHeader),
  ].flatMap(withParts);
}
