import { schemaTable } from "#kube/schema/table";
import type { FieldSchema, TypeSchema } from "#kube/schema/table-format";
import type { OpenSchema } from "./open-schema.ts";

export interface Field extends FieldSchema {
  readonly name: string;
  /** The type of the field's values, unless they are scalars. */
  readonly struct: Struct | undefined;
}

/** A type of a schema, with the types of its fields resolved on first use. */
export class Struct {
  private resolved: ReadonlyMap<string, Field> | undefined;

  /** `id` is a qualified name such as `core.v1.Pod`. */
  constructor(
    readonly id: string,
    readonly schema: TypeSchema,
    private readonly resolve: (type: string) => Struct | undefined,
    /** For a custom resource: the schema of everything but its type and metadata. */
    readonly openSchema?: OpenSchema,
  ) {}

  get name(): string {
    return this.id.slice(this.id.lastIndexOf(".") + 1);
  }

  get fields(): ReadonlyMap<string, Field> {
    return (this.resolved ??= this.resolveFields());
  }

  private resolveFields(): ReadonlyMap<string, Field> {
    return new Map(
      Object.entries(this.schema.fields).map(([name, field]) => [
        name,
        { ...field, name, struct: this.resolve(field.type) },
      ]),
    );
  }
}

/** Memoizes a function of a struct. */
export function perStruct<T>(make: (struct: Struct) => T): (struct: Struct) => T {
  const made = new WeakMap<Struct, T>();
  return (struct) => {
    if (!made.has(struct)) made.set(struct, make(struct));
    return made.get(struct) as T;
  };
}

const builtIn: ReadonlyMap<string, Struct> = new Map(
  Object.entries(schemaTable.types).map(([id, schema]) => [
    id,
    new Struct(id, schema, (type) => builtIn.get(type)),
  ]),
);

export function findKind(apiVersion: string, kind: string): Struct | undefined {
  return builtIn.get(schemaTable.kinds[`${apiVersion}/${kind}`] ?? "");
}

export function structOfKind(apiVersion: string, kind: string): Struct {
  const struct = findKind(apiVersion, kind);
  if (!struct) throw new Error(`the schema table has no ${apiVersion} ${kind}`);
  return struct;
}

export function structOfType(id: string): Struct {
  const struct = builtIn.get(id);
  if (!struct) throw new Error(`the schema table has no ${id}`);
  return struct;
}

const CUSTOM_FIELDS: TypeSchema["fields"] = {
  apiVersion: { type: "string" },
  kind: { type: "string" },
  metadata: { type: "meta.v1.ObjectMeta", default: {} },
};

export const customStruct = (id: string, schema: OpenSchema): Struct =>
  new Struct(id, { fields: CUSTOM_FIELDS }, (type) => builtIn.get(type), schema);
