/** The shape of `table.json`: Kubernetes' kinds and fields, as `make schema` derives them. */

export const SCALARS = [
  "string",
  "boolean",
  "int32",
  "int64",
  "double",
  "bytes",
  "strings",
  "Quantity",
  "IntOrString",
  "Time",
  "MicroTime",
  "any",
] as const;

/** The name of a scalar type. `strings` is a list of strings inside a map, and `any` is free-form JSON. */
export type Scalar = (typeof SCALARS)[number];

export interface FieldSchema {
  /** A scalar, or a key of `SchemaTable.types`. For a list or map, the type of its values. */
  readonly type: string;
  readonly shape?: "list" | "map";
  readonly required?: true;
  /** OpenAPI's default. A zero value here marks a field that the real server always prints. */
  readonly default?: unknown;
  readonly enum?: readonly string[];
  /** Protobuf field numbers. More than one where JSON inlines a nested message. */
  readonly proto?: readonly number[];
  /** Set if the field is not a pointer in Go, so that its zero value means "unset". */
  readonly plain?: true;
  readonly patchStrategy?: string;
  readonly mergeKey?: string;
  readonly listType?: "atomic" | "set" | "map";
  readonly listMapKeys?: readonly string[];
  readonly mapType?: "atomic" | "granular";
}

export interface TypeSchema {
  readonly fields: Readonly<Record<string, FieldSchema>>;
  readonly mapType?: "atomic" | "granular";
}

export interface SubresourceSchema {
  readonly name: string;
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly verbs: readonly string[];
}

export interface ResourceSchema {
  readonly group: string;
  readonly version: string;
  readonly plural: string;
  readonly singular: string;
  readonly kind: string;
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
  readonly shortNames: readonly string[];
  readonly categories: readonly string[];
  readonly subresources: readonly SubresourceSchema[];
}

export interface SchemaTable {
  readonly kubernetesVersion: string;
  /** The resources in discovery order: a group's preferred version comes first. */
  readonly resources: readonly ResourceSchema[];
  /** The key in `types` of each kind, by a name such as `apps/v1/Deployment` or `v1/Pod`. */
  readonly kinds: Readonly<Record<string, string>>;
  /** The types, by a key such as `core.v1.Pod`. */
  readonly types: Readonly<Record<string, TypeSchema>>;
}
