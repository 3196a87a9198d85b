import type { Random } from "#base/random";
import type { Moment } from "#base/time";
import type { JsonObject } from "#kube/json";
import type { Resource } from "#kube/resources";
import type { DeleteOptions, KubeObject, Mutable } from "#kube/types";
import type { Capabilities } from "#protocol/settings/isolation";
import type { CelEngine } from "../cel-engine.ts";
import type { FieldError } from "../errors/field-errors.ts";

/** The state that a kind's rules and admission plugins may use during one write. Reads come from the watch cache. */
export interface WriteContext {
  readonly now: Moment;
  readonly random: Random;
  /** What this cluster can do, for warnings about fields that need more. */
  readonly capabilities: Capabilities;
  /** Empty for a write to the object itself. */
  readonly subresource: string;
  /** Returns the CEL engine, which the first call loads. */
  readonly loadCel: () => CelEngine;
  /** Sends the client a warning, even if the write then fails. Undefined if the client cannot show one. */
  readonly warn?: (text: string) => void;
  get<T extends KubeObject>(
    resource: Resource<T>,
    namespace: string | undefined,
    name: string,
  ): T | undefined;
  /** Gets a cluster-scoped object. If that object changes before this write commits, the write is decided again. */
  getAndGuard<T extends KubeObject>(resource: Resource<T>, name: string): T | undefined;
  /** Lists the objects of one namespace, or of all if none is given. */
  list<T extends KubeObject>(resource: Resource<T>, namespace?: string): readonly T[];
  /** Whether any stored object has this key. Each `keysOf` function gets an index, so always pass the same one. */
  anyHas<T extends KubeObject>(
    resource: Resource<T>,
    keysOf: (object: T) => readonly string[],
    key: string,
  ): boolean;
  /**
   * Reserves a name, such as an IP address, until this write has failed or shows in the cache.
   * Returns false if another write in flight holds it.
   */
  claim(name: string): boolean;
}

/** A column of `kubectl get`. */
export interface Column<T> {
  readonly name: string;
  /** Defaults to `string`. */
  readonly type?: "string" | "integer" | "number" | "boolean" | "date";
  readonly format?: string;
  /** Shown only by `-o wide`. */
  readonly wide?: boolean;
  cell(object: T, now: Moment): string | number | boolean | null;
}

/** The values of the `scale` subresource. */
export interface ScaleView {
  readonly specReplicas: number;
  readonly statusReplicas: number;
  readonly selector: string;
}

/** Converts between a stored object and another version or group that serves it. Neither changes its argument. */
export interface Conversion {
  toStored(object: JsonObject): JsonObject;
  fromStored(object: JsonObject): JsonObject;
}

/**
 * The behaviour that is particular to one kind: upstream's `strategy.go`, defaults, validation and printer together.
 * A kind with no rules is stored as its schema says.
 *
 * A write is first decoded against the schema: types are checked, quantities made canonical, unknown and zero fields
 * dropped, and `spec` and `status` made present. Then come `setDefaults`, the mutating admission plugins, `prepare`,
 * validation of the metadata, `validate`, the validating admission plugins, and `warnings`.
 * Required fields may be missing until `validate` has passed, whatever the types say.
 */
export interface KindRules<T extends KubeObject = KubeObject> {
  // Serving

  /** Says what happens instead, for a kind that is stored but not acted on. Every write gets it as a warning. */
  readonly noEffect?: string;
  /** A warning that every request over HTTP gets. */
  readonly deprecation?: string;
  /** The other versions and groups that serve the same objects, by their apiVersion. */
  readonly conversions?: Readonly<Record<string, Conversion>>;

  // Creating and updating

  /** Returns what is wrong with a name. By default a name must be a DNS subdomain. */
  validateName?(name: string, isPrefix: boolean): readonly string[];
  setDefaults?(object: Mutable<T>): void;
  /**
   * Sets the initial status and allocates, like upstream's `PrepareForCreate` and `PrepareForUpdate`. `old` is absent
   * on creation. By now a creation's status is emptied, an update has the old status, and a status update has the old
   * spec. It may throw an ApiError.
   */
  prepare?(object: Mutable<T>, old: T | undefined, context: WriteContext): void;
  validate?(object: T, old: T | undefined, context: WriteContext): readonly FieldError[];
  /** Returns warnings for the client. Only a write over HTTP to the object itself gets them. */
  warnings?(object: T, context: WriteContext): readonly string[];
  /** Whether an update raises `metadata.generation`. A kind without this rule has no generation. */
  changesGeneration?(object: T, old: T): boolean;
  /** A creation keeps the status that it came with, although the kind has a `status` subresource. */
  readonly keepsStatusOnCreate?: boolean;
  /** A PUT of a missing object creates it. Upstream: `AllowCreateOnUpdate`. */
  readonly allowsCreateOnUpdate?: boolean;
  /** A PUT must give the resourceVersion that it replaces. Upstream: the opposite of `AllowUnconditionalUpdate`. */
  readonly requiresResourceVersion?: boolean;
  /** No ResourceQuota is checked when an object of this kind is written. */
  readonly isExemptFromQuota?: boolean;
  /** A creation stores nothing, and acts as a POST to the `binding` subresource of the pod that it names. */
  readonly bindsPod?: boolean;

  // Deleting

  /** Returns the grace period of a deletion, in seconds. A kind without this rule is deleted at once. */
  gracePeriod?(object: T, requested: number | undefined): number;
  /** Completes an object that a deletion has just marked. It changes neither argument. */
  markDeleted?(marked: T, old: T, now: Moment): T;
  /** Returns the finalizers that hold up removal besides those in the metadata. */
  specFinalizers?(object: T): readonly string[] | undefined;
  /** A deletion with no propagation policy orphans the dependents. Upstream: `DefaultGarbageCollectionPolicy`. */
  readonly orphansByDefault?: boolean;
  deletionWarning?(options: DeleteOptions): string | undefined;
  /** A removal is answered with the object, not with a Status. Upstream: `ReturnDeletedObject`. */
  readonly returnsDeletedObject?: boolean;

  // Reading

  /** The fields that a field selector may name, besides `metadata.name` and `metadata.namespace`. */
  readonly selectableFields?: Readonly<Record<string, (object: T) => string>>;
  /** The selectable field that the watch cache's index by node can answer. */
  readonly nodeNameField?: string;
  /** Reads the `scale` subresource. */
  scale?(object: T): ScaleView;
  /** Writes the `scale` subresource. By default a write sets `spec.replicas`. */
  setReplicas?(object: Mutable<T>, replicas: number): void;
  /** All the columns of `kubectl get`, including the name. */
  readonly columns?: readonly Column<T>[];
}
