// Pruning and defaulting by an OpenAPI schema, which a custom resource has in place of a Go type.
// Upstream: staging/src/k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning/algorithm.go.
import { isJsonObject, type JsonObject } from "#kube/json";
import type { JSONSchemaProps } from "#kube/types";
import { cloneJson, ownValue, setOwn } from "./json.ts";

export interface OpenSchema extends Omit<
  JSONSchemaProps,
  "items" | "additionalProperties" | "properties" | "allOf" | "anyOf" | "oneOf" | "not"
> {
  readonly items?: OpenSchema;
  readonly additionalProperties?: OpenSchema | boolean;
  readonly properties?: Readonly<Record<string, OpenSchema>>;
  readonly allOf?: readonly OpenSchema[];
  readonly anyOf?: readonly OpenSchema[];
  readonly oneOf?: readonly OpenSchema[];
  readonly not?: OpenSchema;
}

/** The fields that every object has, whatever its schema says. */
const TYPE_AND_METADATA: ReadonlySet<string> = new Set(["apiVersion", "kind", "metadata"]);

const ANYTHING: OpenSchema = { "x-kubernetes-preserve-unknown-fields": true, nullable: true };

/** Returns the schema of an object's key, or undefined if the schema does not allow that key. */
export function schemaOfKey(schema: OpenSchema, key: string): OpenSchema | undefined {
  const { properties = {}, additionalProperties: others } = schema;
  if (Object.hasOwn(properties, key)) return properties[key];
  return others === true ? ANYTHING : others || undefined;
}

/** Returns a copy with only the fields that the schema allows. A null stays only where the schema is nullable. */
export function pruned(
  schema: OpenSchema,
  value: unknown,
  onUnknown: (path: string) => void = () => undefined,
  path = "",
): unknown {
  const keepsUnknown = schema["x-kubernetes-preserve-unknown-fields"];
  if (Array.isArray(value)) {
    const items = keepsUnknown ? { ...schema.items, ...ANYTHING } : (schema.items ?? ANYTHING);
    return value.map((item, index) => pruned(items, item, onUnknown, `${path}[${index}]`));
  }
  if (!isJsonObject(value)) return value;
  const isResource = !path || schema["x-kubernetes-embedded-resource"];
  const kept: JsonObject = {};
  for (const [key, item] of Object.entries(value)) {
    const inner = schemaOfKey(schema, key);
    const innerPath = path ? `${path}.${key}` : key;
    if (item === undefined) continue;
    if (isResource && TYPE_AND_METADATA.has(key)) setOwn(kept, key, cloneJson(item));
    else if (inner) {
      if (item !== null || inner.nullable) setOwn(kept, key, pruned(inner, item, onUnknown, innerPath));
    } else if (keepsUnknown) setOwn(kept, key, cloneJson(item));
    else onUnknown(innerPath);
  }
  return kept;
}

/**
 * Fills in defaults, in place. `spend` is called with each default, so that the caller can bound what a long list
 * adds.
 */
export function fillDefaults(schema: OpenSchema, value: unknown, spend: (added: unknown) => void): void {
  const defaultOf = (inner: OpenSchema): unknown => {
    spend(inner.default);
    return cloneJson(inner.default);
  };
  if (Array.isArray(value) && schema.items) {
    const { items } = schema;
    for (const index of value.keys()) {
      if (value[index] === null && !items.nullable && items.default !== undefined) {
        value[index] = defaultOf(items);
      }
      fillDefaults(items, value[index], spend);
    }
  }
  if (!isJsonObject(value)) return;
  for (const [key, inner] of Object.entries(schema.properties ?? {})) {
    if (inner.default !== undefined && ownValue(value, key) === undefined) {
      setOwn(value, key, defaultOf(inner));
    }
  }
  for (const [key, item] of Object.entries(value)) {
    const inner = schemaOfKey(schema, key);
    if (inner) fillDefaults(inner, item, spend);
  }
}
