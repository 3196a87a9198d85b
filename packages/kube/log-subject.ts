// How every component names an object in its log, so that `kubedrill logs --object` finds them all.
import { controllerOf, keyFor, keyOf } from "./meta.ts";
import type { KubeObject } from "./types.ts";

/** `pod/demo/web-1`, or `node/node-1`. */
export const logName = (kind: string, key: string): string => `${kind.toLowerCase()}/${key}`;

export function logSubject(object: KubeObject): { readonly object: string; readonly owner?: string } {
  const owner = controllerOf(object);
  const { namespace } = object.metadata;
  return {
    object: logName(object.kind, keyOf(object)),
    owner: owner && logName(owner.kind, keyFor({ namespace, name: owner.name })),
  };
}
