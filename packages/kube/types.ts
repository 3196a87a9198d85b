import type { ObjectMeta, StoredMeta } from "./generated/types.ts";

export type * from "./generated/types.ts";

/** An object of any kind that the API server has stored. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: StoredMeta;
}

/** An object not stored yet: the server fills in the rest. */
export type Draft<T extends KubeObject> = Partial<Omit<T, "metadata">> & { readonly metadata: ObjectMeta };

/** A writable version of a type, for a private copy. Other objects are read-only, because caches share them. */
export type Mutable<T> = T extends object ? { -readonly [K in keyof T]: Mutable<T[K]> } : T;

export type Labels = Readonly<Record<string, string>>;

/** Quantities by resource name. */
export type ResourceList = Readonly<Record<string, string>>;

interface MetricsSample {
  readonly metadata: ObjectMeta & { readonly name: string };
  readonly timestamp: string;
  /** A Go duration, such as `15.002s`. */
  readonly window: string;
}

export interface PodMetrics extends MetricsSample {
  readonly containers: readonly { readonly name: string; readonly usage: ResourceList }[];
}

export interface NodeMetrics extends MetricsSample {
  readonly usage: ResourceList;
}
