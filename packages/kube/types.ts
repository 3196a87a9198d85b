import type { ObjectMeta, StoredMeta } from "./generated/types.ts";

export type * from "./generated/types.ts";

/** Any object that the API server has stored. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: StoredMeta;
}

/** An object not stored yet: the server fills in the rest. */
export type Draft<T extends KubeObject> = Partial<Omit<T, "metadata">> & { readonly metadata: ObjectMeta };

/** Objects are read-only because caches share them. This is for one's own copy. */
export type Mutable<T> = T extends object ? { -readonly [K in keyof T]: Mutable<T[K]> } : T;

export type Labels = Readonly<Record<string, string>>;

/** From resource name to quantity. */
export type ResourceList = Readonly<Record<string, string>>;

interface Measured {
  readonly metadata: ObjectMeta & { readonly name: string };
  readonly timestamp: string;
  /** A Go duration, such as `15.002s`. */
  readonly window: string;
}

export interface PodMetrics extends Measured {
  readonly containers: readonly { readonly name: string; readonly usage: ResourceList }[];
}

export interface NodeMetrics extends Measured {
  readonly usage: ResourceList;
}
