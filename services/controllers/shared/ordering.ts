import type { KubeObject } from "#kube/types";

/** Compares by code unit, so the order is the same in every locale. Timestamps sort by time this way. */
export const compareText = (a: string, b: string): number => Number(a > b) - Number(a < b);

export const oldestFirst = (a: KubeObject, b: KubeObject): number =>
  compareText(a.metadata.creationTimestamp, b.metadata.creationTimestamp);
