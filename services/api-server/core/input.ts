// Turns a request's body into an object of the right type.
import type { ApiError } from "#kube/api-error";
import { isJsonObject } from "#kube/json";
import type { KubeObject, Mutable } from "#kube/types";
import { decode, type Decoded } from "../codec/decode.ts";
import { DecodeError } from "../codec/json.ts";
import { Members, readIntoStruct, unknownField } from "../codec/repeated-keys.ts";
import type { Struct } from "../codec/struct.ts";
import { badRequest, invalidObject } from "../errors/api-errors.ts";
import { invalid } from "../errors/field-errors.ts";
import { asYamlError, bodyProblems, MAX_PROBLEMS } from "./field-validation.ts";
import type { WriteRequest } from "./request.ts";

/** An object that this request owns, and may change. */
export type Editable = Mutable<KubeObject> & { spec?: unknown; status?: unknown };

export interface BodyType {
  readonly apiVersion: string;
  readonly kind: string;
  readonly struct: Struct;
}

const MAX_QUOTED_PATCH_CHARACTERS = 200;

function cannotHandle({ apiVersion, kind }: BodyType, request: WriteRequest, why: string): ApiError {
  if (request.patchType) {
    const patch = JSON.stringify(request.body);
    const quoted = patch.length > MAX_QUOTED_PATCH_CHARACTERS ? "" : patch;
    return invalidObject({ apiVersion: "", kind: "" }, "", [invalid("patch", quoted, why)]);
  }
  const version = apiVersion.split("/").at(-1) ?? "";
  return badRequest(`${kind} in version "${version}" cannot be handled as a ${kind}: ${why}`);
}

function checkTypeNames({ apiVersion, kind }: BodyType, document: unknown): void {
  if (!isJsonObject(document)) return;
  if (typeof document.apiVersion === "string" && (document.apiVersion || apiVersion) !== apiVersion) {
    throw badRequest(
      `the API version in the data (${document.apiVersion}) does not match the expected API version (${apiVersion})`,
    );
  }
  if (typeof document.kind === "string" && (document.kind || kind) !== kind) {
    throw badRequest(`the kind in the data (${document.kind}) does not match the expected kind (${kind})`);
  }
}

/** Decodes a document, and turns a failure into this request's ApiError. */
export function decodeFor(request: WriteRequest, type: BodyType, document: unknown): Decoded {
  try {
    return decode(type.struct, document);
  } catch (error) {
    throw error instanceof DecodeError ? cannotHandle(type, request, error.message) : error;
  }
}

interface Problems {
  /** The problems of the text itself, whatever its type. */
  readonly ofBody: readonly string[];
  readonly ofFields: readonly string[];
}

function decodeStrictly(
  request: WriteRequest,
  type: BodyType,
  document: unknown,
): Problems & Pick<Decoded, "object"> {
  const { repeats, patchType } = request;
  // Only a built-in kind's own JSON is read straight into a Go struct. All else passes through a map first.
  if (
    repeats?.format === "JSON" &&
    repeats.written instanceof Members &&
    !patchType &&
    !type.struct.openSchema
  ) {
    const read = readIntoStruct(type.struct, repeats.written);
    const { object } = decodeFor(request, type, read.document);
    return { object, ofBody: [], ofFields: read.problems.slice(0, MAX_PROBLEMS) };
  }
  const { object, unknownFields } = decodeFor(request, type, document);
  return { object, ofBody: bodyProblems(request), ofFields: unknownFields.map(unknownField) };
}

function strictRefusal(request: WriteRequest, type: BodyType, { ofBody, ofFields }: Problems): ApiError {
  const inYaml = request.repeats?.format === "YAML";
  if (inYaml && request.patchType) {
    return badRequest(`error strict decoding YAML: error converting YAML to JSON: ${asYamlError(ofBody)}`);
  }
  const all = [...(inYaml ? [asYamlError(ofBody)] : ofBody), ...ofFields];
  return cannotHandle(type, request, `strict decoding error: ${all.join(", ")}`);
}

/** Decodes and checks a request's object. `document` is the body, or what a patch made of the stored object. */
export function readInput(request: WriteRequest, type: BodyType, document: unknown): Editable {
  checkTypeNames(type, document);
  const decoded = decodeStrictly(request, type, document);
  const { object, ofBody, ofFields } = decoded;
  const problems = [...ofBody, ...ofFields];
  if (problems.length > 0 && request.fieldValidation === "Strict")
    throw strictRefusal(request, type, decoded);
  if (request.fieldValidation !== "Ignore") for (const problem of problems) request.warn?.(problem);

  const input = Object.assign(object, { apiVersion: type.apiVersion, kind: type.kind }) as Editable;
  placeAtTarget(input, request);
  return input;
}

function placeAtTarget({ metadata }: Editable, { namespace, name }: WriteRequest): void {
  if (name && metadata.name !== name) {
    throw badRequest(
      `the name of the object (${metadata.name ?? ""}) does not match the name on the URL (${name})`,
    );
  }
  if (namespace && (metadata.namespace ?? namespace) !== namespace) {
    throw badRequest("the namespace of the provided object does not match the namespace sent on the request");
  }
  metadata.namespace = namespace || undefined;
}
