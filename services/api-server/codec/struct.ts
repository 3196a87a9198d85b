import { schemaTable } from "#kube/schema/table";
import type { FieldSchema, TypeSchema } from "#kube/schema/table-format";

export interface Field extends FieldSchema {
  readonly name: string;
  /** The type of its values, unless that is a scalar. */
  readonly struct: Struct | undefined;
}

/** A type of a schema, with the types of its fields resolved on first use. */
export class Struct {
  private resolved: ReadonlyMap<string, Field> | undefined;

  /** `id` is like `core.v1.Pod`. */
  constructor(
    readonly id: string,
    readonly schema: TypeSchema,
    private readonly resolve: (type: string) => Struct | undefined,
  ) {}

  get name(): string {
    return this.id.slice(this.id.lastIndexOf(".") + 1);
  }

  get fields(): ReadonlyMap<string, Field> {
    return (this.resolved ??= new Map(
      Object.entries(this.schema.fields).map(([name, field]) => [
        name,
        { ...field, name, struct: this.resolve(field.type) },
      ]),
    ));
  }
}

/** Remembers what it made for each struct. */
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
