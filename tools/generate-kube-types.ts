import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { schemaTable } from "#kube/schema/table";
import type { FieldSchema, Scalar, TypeSchema } from "#kube/schema/table-format";

const SCALAR_TYPES: Readonly<Record<string, string>> = {
  string: "string",
  boolean: "boolean",
  int32: "number",
  int64: "number",
  double: "number",
  bytes: "string",
  strings: "readonly string[]",
  Quantity: "string",
  IntOrString: "number | string",
  Time: "string",
  MicroTime: "string",
  any: "unknown",
} satisfies Record<Scalar, string>;

/** Where two groups share a name, the first of these keeps it and the others get a prefix. */
const NAME_OWNERS = ["core.v1", "autoscaling.v2", "rbac.v1"];

const keys = Object.keys(schemaTable.types);
const storedKinds = new Set(
  schemaTable.resources
    .filter(({ verbs }) => verbs.includes("watch"))
    .map(({ group, version, kind }) => schemaTable.kinds[[group, version, kind].filter(Boolean).join("/")]),
);

function typeName(key: string): string {
  const [group = "", version = "", name = ""] = key.split(".");
  const sharing = keys.filter((other) => other.endsWith(`.${name}`));
  const owner = NAME_OWNERS.map((prefix) => `${prefix}.${name}`).find((other) => sharing.includes(other));
  if (sharing.length === 1 || owner === key) return name;
  return [group, version].map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("") + name;
}

function fieldType({ type, shape, enum: values }: FieldSchema): string {
  const value =
    values?.map((text) => JSON.stringify(text)).join(" | ") ?? SCALAR_TYPES[type] ?? typeName(type);
  if (shape === "list") return `readonly (${value})[]`;
  return shape === "map" ? `Readonly<Record<string, ${value}>>` : value;
}

function declaration(key: string, { fields }: TypeSchema): string {
  const stored = storedKinds.has(key);
  const members = Object.entries(fields).map(([name, field]) => {
    if (stored && name === "metadata") return "  readonly metadata: StoredMeta;";
    const always = field.required ?? (stored && ["apiVersion", "kind", "spec", "status"].includes(name));
    return `  readonly ${JSON.stringify(name)}${always ? "" : "?"}: ${fieldType(field)};`;
  });
  return `export interface ${typeName(key)} {\n${members.join("\n")}\n}`;
}

/** Writes a TypeScript interface for each type in the schema table. */
export function generateKubeTypes(file: string): void {
  const storedMeta = `export interface StoredMeta extends ObjectMeta {
  readonly name: string;
  readonly uid: string;
  readonly resourceVersion: string;
  readonly creationTimestamp: string;
}`;
  const declarations = Object.entries(schemaTable.types).map(([key, schema]) => declaration(key, schema));
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${[storedMeta, ...declarations].join("\n")}\n`);
}
