// How large and how many a schema's values can be, from which the cost of its rules is estimated.
// Upstream: staging/src/k8s.io/apiserver/pkg/cel/common/schemas.go.
import { sum } from "#base/collections";
import { schemaOfKey, type OpenSchema } from "../../codec/open-schema.ts";

const MAX_REQUEST_BYTES = 3 * 2 ** 20;
/** What is left of a request inside a pair of quotes or brackets. */
const MAX_CONTENT_BYTES = MAX_REQUEST_BYTES - 2;
const MAX_BYTES_PER_CHARACTER = 4;

const SHORTEST_FORMATS = new Map([
  ["duration", 3],
  ["date", 12],
  ["date-time", 21],
]);

/** The length of the shortest JSON that a value can have. */
function minBytesOf(schema: OpenSchema): number {
  const { type, format = "", required = [] } = schema;
  if (type === "boolean") return "true".length;
  if (type === "string") return SHORTEST_FORMATS.get(format) ?? '""'.length;
  if (type !== "object") return type === "array" ? "[]".length : 1;
  const fieldBytes = sum(required, (key) => {
    const field = schema.properties && schemaOfKey(schema, key);
    return field && field.default === undefined ? `"${key}":,`.length + minBytesOf(field) : 0;
  });
  return "{}".length + fieldBytes;
}

/** How many values of the schema fit in one request. */
export const maxCountOf = (schema: OpenSchema): number =>
  Math.floor(MAX_REQUEST_BYTES / (minBytesOf(schema) + 1));

/** The most bytes of a string, items of a list or entries of a map. */
export function maxSizeOf(schema: OpenSchema): number {
  const { type, items, additionalProperties: values, maxLength } = schema;
  const fitting = (inner: OpenSchema, separators: string): number =>
    Math.floor(MAX_CONTENT_BYTES / (minBytesOf(inner) + separators.length));
  if (items) return schema.maxItems ?? fitting(items, ",");
  if (typeof values === "object") return schema.maxProperties ?? fitting(values, '"ab":,');
  if (type !== "string") return 0;
  if (maxLength !== undefined) return maxLength * MAX_BYTES_PER_CHARACTER;
  return (
    schema.enum?.reduce<number>((most, choice) => Math.max(most, String(choice).length), 0) ??
    MAX_CONTENT_BYTES
  );
}
