import { messageOf } from "#base/errors";
import { ApiError } from "#kube/api-error";
import { badRequest } from "../errors/api-errors.ts";
import { checkShape } from "./json.ts";
import { parseProtobuf } from "./protobuf.ts";
import { repeatsIn, type Repeats } from "./repeated-keys.ts";
import { writtenJson } from "./written-json.ts";

export const MAX_BODY_BYTES = 3 * 2 ** 20;

export interface Body {
  /** The parsed body, or undefined if it is empty. A repeated key has its last value. */
  readonly value?: unknown;
  readonly repeats?: Repeats;
}

export const bodyTooLarge = (): ApiError =>
  new ApiError(413, "RequestEntityTooLarge", `Request entity too large: limit is ${MAX_BODY_BYTES}`);

export const unsupportedMediaType = (accepted: readonly string[]): ApiError =>
  new ApiError(
    415,
    "UnsupportedMediaType",
    `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`,
  );

function parseWith(format: string, bytes: Buffer, parse: (bytes: Buffer) => Body): Body {
  if (bytes.length > MAX_BODY_BYTES) throw bodyTooLarge();
  if (bytes.length === 0) return {};
  try {
    return parse(bytes);
  } catch (error) {
    throw badRequest(`cannot read the request body as ${format}:  ${messageOf(error)}`);
  }
}

function checked(value: unknown): Body {
  checkShape(value);
  return { value };
}

/** Parses a component's body, which never repeats a key. Returns undefined if it is empty. */
export const parseJsonBody = (bytes: Buffer): unknown =>
  parseWith("JSON", bytes, () => checked(JSON.parse(bytes.toString()))).value;

const parseUsersJson = (bytes: Buffer, format: Repeats["format"] = "JSON"): Body =>
  parseWith("JSON", bytes, () => {
    const text = bytes.toString();
    const { value } = checked(JSON.parse(text));
    const written = writtenJson(text, value);
    return { value, repeats: written === undefined ? undefined : { format, written } };
  });

function isJsonText(bytes: Buffer): boolean {
  try {
    JSON.parse(bytes.toString());
    return true;
  } catch {
    return false;
  }
}

async function parseYamlBody(bytes: Buffer): Promise<Body> {
  // kubectl and helm send JSON, even as an apply patch, which is YAML by name.
  if (isJsonText(bytes)) return parseUsersJson(bytes, "YAML");
  const { parseYaml } = await import("./yaml.ts");
  return parseWith("YAML", bytes, () => {
    const { value, written } = parseYaml(bytes.toString());
    const repeats = { format: "YAML", written } as const;
    return { value, repeats: repeatsIn(repeats).next().done ? undefined : repeats };
  });
}

const PARSERS = new Map<string, (bytes: Buffer) => Body | Promise<Body>>([
  ["application/json", parseUsersJson],
  ["application/yaml", parseYamlBody],
  [
    "application/vnd.kubernetes.protobuf",
    (bytes) => parseWith("protobuf", bytes, () => checked(parseProtobuf(bytes))),
  ],
]);

/**
 * Parses a body by its media type, which defaults to JSON. A patch's type ends in its format, as in
 * `application/merge-patch+json`.
 */
export async function parseBody(bytes: Buffer, mediaType: string): Promise<Body> {
  const parse = PARSERS.get(mediaType.replace(/\/[\w-]+-patch\+/, "/") || "application/json");
  if (!parse && bytes.length > 0) throw unsupportedMediaType([...PARSERS.keys()]);
  return (await parse?.(bytes)) ?? {};
}
