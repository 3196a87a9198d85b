import type { Random } from "#base/random";
import type { Moment } from "#base/time";
import type { Resource } from "#kube/resources";
import type { KubeObject, Mutable } from "#kube/types";
import type { FieldError } from "../errors/field-errors.ts";

/** What a rule may know besides the object. Reads come from the watch cache. */
export interface WriteContext {
  readonly now: Moment;
  readonly random: Random;
  /** Empty for the object itself. */
  readonly subresource: string;
  /** The object came with only a `generateName`. */
  readonly nameIsGenerated?: boolean;
  get<T extends KubeObject>(
    resource: Resource<T>,
    namespace: string | undefined,
    name: string,
  ): T | undefined;
  /** Without a namespace, from all of them. */
  list<T extends KubeObject>(resource: Resource<T>, namespace?: string): readonly T[];
  /** Whether any stored object has this key. Each `keysOf` gets an index, so pass the same function. */
  anyHas<T extends KubeObject>(
    resource: Resource<T>,
    keysOf: (object: T) => readonly string[],
    key: string,
  ): boolean;
  /**
   * Reserves a name, such as an address, until this write has failed or shows in the cache.
   * False if another write in flight holds it.
   */
  claim(name: string): boolean;
}

export interface Column<T> {
  readonly name: string;
  /** A string by default. */
  readonly type?: "string" | "integer" | "number" | "boolean" | "date";
  readonly format?: string;
  /** Shown only by `-o wide`. */
  readonly wide?: boolean;
  cell(object: T, now: Moment): string | number | boolean | null;
}

export interface ScaleView {
  readonly specReplicas: number;
  readonly statusReplicas: number;
  readonly selector: string;
}

/**
 * What sets one kind apart. A kind with no rules is stored as its schema says.
 *
 * A write runs: decoding against the schema (types checked, quantities canonical, unknown and zero
 * fields dropped, `spec` and `status` present), `setDefaults`, the generic metadata and status
 * handling, `prepare`, validation of metadata and then `validate`, and `warnings`.
 * Required fields may be missing until `validate` has passed, whatever the types say.
 */
export interface KindRules<T extends KubeObject = KubeObject> {
  /** Complaints about a name. By default a name must be a DNS subdomain. */
  validateName?(name: string, isPrefix: boolean): readonly string[];
  setDefaults?(object: Mutable<T>): void;
  /**
   * Admission, initial status and allocation; `old` is absent on creation. May throw an ApiError.
   * Before it, a creation's status is emptied, an update keeps the old status, and a status update
   * keeps the old spec.
   */
  prepare?(object: Mutable<T>, old: T | undefined, context: WriteContext): void;
  validate?(object: T, old: T | undefined, context: WriteContext): readonly FieldError[];
  /** For writes over HTTP to the object itself. */
  warnings?(object: T, context: WriteContext): readonly string[];
  /** Whether an update raises `metadata.generation`. A kind without this has no generation. */
  changesGeneration?(object: T, old: T): boolean;
  /** Seconds of grace for a deletion. A kind without this is deleted at once. */
  gracePeriod?(object: T, requested: number | undefined): number;
  /** Completes an object that a deletion has just marked. It changes neither argument. */
  markDeleted?(marked: T, old: T, now: Moment): T;
  /** What field selectors may name, besides `metadata.name` and `metadata.namespace`. */
  readonly selectableFields?: Readonly<Record<string, (object: T) => string>>;
  /** Reads the scale subresource. */
  scale?(object: T): ScaleView;
  /** Writes it. By default that sets `spec.replicas`. */
  setReplicas?(object: Mutable<T>, replicas: number): void;
  /** Every column of `kubectl get`, the name too. */
  readonly columns?: readonly Column<T>[];
}
