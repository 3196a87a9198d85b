// Decodes JSON into the form that it would have after a round trip through Kubernetes' Go types.
import { formatTimestamp } from "#base/time";
import { isJsonObject, type JsonObject } from "#kube/json";
import { QuantityError, storedQuantity } from "#kube/quantity";
import { checkDepth, checkShape, cloneJson, DecodeError, setOwn } from "./json.ts";
import { pruned } from "./open-schema.ts";
import { perStruct, type Field, type Struct } from "./struct.ts";

const MAX_UNKNOWN_FIELDS = 100;
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.(\d+))?(?:Z|[+-]\d\d:\d\d)$/;
const BASE64_ALPHABET = /[^A-Za-z0-9+/\r\n]/;
const ZERO_VALUES: Readonly<Record<string, unknown>> = {
  string: "",
  bytes: "",
  boolean: false,
  int32: 0,
  int64: 0,
  double: 0,
  IntOrString: 0,
  Quantity: "0",
};
/** Optional fields whose schema gives a zero default, though the real server does not print it. */
const OMITTED_WHEN_ZERO = new Set(["name", "replicas", "minReadySeconds"]);
/** Lists whose default applies only when they are absent, so that an empty one can be refused. */
const KEPT_WHEN_EMPTY = new Set(["HPAScalingRules.policies"]);

export interface Decoded {
  /** The decoded object, which shares nothing with the input. */
  readonly object: JsonObject;
  /** The paths of the fields that were left out because the type lacks them, such as `spec.containers[0].imagee`. */
  readonly unknownFields: readonly string[];
}

export function decode(struct: Struct, input: unknown): Decoded {
  const decoder = new Decoder();
  if (!isJsonObject(input)) {
    throw new DecodeError(
      `json: cannot unmarshal ${jsonTypeOf(input)} into Go value of type ${goName(struct)}`,
    );
  }
  const { unknownFields } = decoder;
  if (!struct.openSchema) return { object: decoder.struct(struct, input), unknownFields };

  const { apiVersion, kind, metadata, ...content } = input;
  checkShape(content);
  const head = decoder.struct(struct, { apiVersion, kind, metadata });
  const known = pruned(struct.openSchema, content, (path) => {
    if (unknownFields.length < MAX_UNKNOWN_FIELDS) unknownFields.push(path);
  });
  return { object: { ...head, ...(known as JsonObject) }, unknownFields };
}

const goName = ({ id }: Struct): string => id.slice(id.indexOf(".") + 1);

function jsonTypeOf(value: unknown): string {
  if (value === null || value === undefined) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "boolean" ? "bool" : typeof value;
}

function goTypeOf({ type, struct }: Field): string {
  const scalars: Readonly<Record<string, string>> = {
    boolean: "bool",
    double: "float64",
    bytes: "[]uint8",
    strings: "[]string",
    IntOrString: "int32",
    Time: "string",
    MicroTime: "string",
  };
  return struct ? goName(struct) : (scalars[type] ?? type);
}

/** Returns the value of a field that the input leaves out, or undefined if the output leaves it out too. */
function absentValue(field: Field): unknown {
  if (field.shape) return field.required && field.shape === "list" ? [] : undefined;
  if (field.type === "Quantity") return field.plain ? "0" : undefined;
  const omitted = !field.required && !field.default && OMITTED_WHEN_ZERO.has(field.name);
  return omitted ? undefined : field.default;
}

const alwaysPresent = perStruct((struct) =>
  [...struct.fields.values()].filter((field) => absentValue(field) !== undefined),
);

function isUnset(owner: Struct, field: Field, value: unknown): boolean {
  if (field.shape === "list")
    return (value as unknown[]).length === 0 && !KEPT_WHEN_EMPTY.has(`${owner.name}.${field.name}`);
  if (field.shape === "map") return Object.keys(value as JsonObject).length === 0;
  return field.plain === true && !value;
}

function canonicalTime(text: string, micro: boolean): string {
  const match = RFC_3339.exec(text);
  const epochMs = match ? Date.parse(text) : NaN;
  if (Number.isNaN(epochMs)) {
    throw new DecodeError(
      `parsing time ${JSON.stringify(text)} as "2006-01-02T15:04:05Z07:00": cannot parse`,
    );
  }
  const seconds = text.length === 20 ? text : formatTimestamp(epochMs);
  return micro ? `${seconds.slice(0, -1)}.${(match?.[1] ?? "").padEnd(6, "0").slice(0, 6)}Z` : seconds;
}

function canonicalBase64(text: string): string {
  const digits = text.replace(/={0,2}[\r\n]{0,2}$/, "");
  const illegal = digits.search(BASE64_ALPHABET);
  const excess = text.replaceAll(/[\r\n]/g, "").length % 4;
  if (illegal >= 0 || excess > 0) {
    throw new DecodeError(
      `illegal base64 data at input byte ${illegal >= 0 ? illegal : text.length - excess}`,
    );
  }
  return Buffer.from(text, "base64").toString("base64");
}

function canonicalAmount(value: unknown): string {
  try {
    const isText = typeof value === "string" || typeof value === "number";
    return storedQuantity(isText ? String(value).trim() : "");
  } catch (error) {
    throw error instanceof QuantityError ? new DecodeError(error.message) : error;
  }
}

const isInteger = (value: unknown, bits: number): boolean =>
  Number.isInteger(value) && (value as number) >= -(2 ** (bits - 1)) && (value as number) < 2 ** (bits - 1);

/** Returns a scalar in its canonical form, or undefined if the value is of another type. */
function scalar(type: string, value: unknown): unknown {
  switch (type) {
    case "string":
    case "boolean":
      return typeof value === type ? value : undefined;
    case "int32":
      return isInteger(value, 32) ? value : undefined;
    case "int64":
      return isInteger(value, 64) ? value : undefined;
    case "double":
      return Number.isFinite(value) ? value : undefined;
    case "IntOrString":
      return typeof value === "string" || isInteger(value, 32) ? value : undefined;
    case "Quantity":
      return canonicalAmount(value);
    case "Time":
    case "MicroTime":
      return typeof value === "string" ? canonicalTime(value, type === "MicroTime") : undefined;
    case "bytes":
      return typeof value === "string" ? canonicalBase64(value) : undefined;
    case "strings":
      return Array.isArray(value) && value.every((item) => typeof item === "string") ? [...value] : undefined;
    default:
      checkShape(value);
      return cloneJson(value);
  }
}

class Decoder {
  readonly unknownFields: string[] = [];
  private readonly path: (string | number)[] = [];

  struct(struct: Struct, input: JsonObject): JsonObject {
    checkDepth(this.path.length);
    const output: JsonObject = {};
    for (const name in input) {
      const field = struct.fields.get(name);
      const given = input[name];
      this.path.push(name);
      if (!field) {
        this.noteUnknown();
      } else if (given !== null && given !== undefined) {
        const value = this.field(struct, field, given);
        if (!isUnset(struct, field, value)) output[name] = value;
      }
      this.path.pop();
    }
    for (const field of alwaysPresent(struct)) {
      output[field.name] ??=
        field.struct && !field.shape ? this.struct(field.struct, {}) : absentValue(field);
    }
    return output;
  }

  private field(owner: Struct, field: Field, given: unknown): unknown {
    if (!field.shape) return this.value(owner, field, given);
    if (field.shape === "list") {
      if (!Array.isArray(given)) throw this.mismatch(owner, given, `[]${goTypeOf(field)}`);
      return given.map((item, index) => this.item(owner, field, index, item));
    }
    if (!isJsonObject(given)) throw this.mismatch(owner, given, `map[string]${goTypeOf(field)}`);
    const map: JsonObject = {};
    for (const key in given) setOwn(map, key, this.item(owner, field, field.struct ? key : 0, given[key]));
    return map;
  }

  private item(owner: Struct, field: Field, step: string | number, given: unknown): unknown {
    if (given === null && !field.struct) return ZERO_VALUES[field.type] ?? null;
    this.path.push(step);
    const value = this.value(owner, field, given ?? {});
    this.path.pop();
    return value;
  }

  private value(owner: Struct, field: Field, given: unknown): unknown {
    const { struct, type } = field;
    if (struct && isJsonObject(given)) return this.struct(struct, given);
    const value = struct ? undefined : scalar(type, given);
    if (value === undefined) throw this.mismatch(owner, given, goTypeOf(field));
    return value;
  }

  private mismatch(owner: Struct, given: unknown, goType: string): DecodeError {
    const found =
      typeof given === "number" && goType.startsWith("int") ? `number ${given}` : jsonTypeOf(given);
    const field = [owner.name, ...this.path.filter((step) => typeof step === "string")].join(".");
    return new DecodeError(`json: cannot unmarshal ${found} into Go struct field ${field} of type ${goType}`);
  }

  private noteUnknown(): void {
    if (this.unknownFields.length >= MAX_UNKNOWN_FIELDS) return;
    const steps = this.path.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
    this.unknownFields.push(steps.join("").slice(1));
  }
}
