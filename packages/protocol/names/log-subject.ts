// The fields that name an object in a log line. All components use them, so that `kubedrill logs --object` finds every
// line.
import { controllerOf, keyFor, keyOf } from "#kube/meta";
import type { KubeObject } from "#kube/types";

/** An object's name in logs, such as `pod/demo/web-1` or `node/node-1`. */
export const logName = (kind: string, key: string): string => `${kind.toLowerCase()}/${key}`;

export function logSubject(object: KubeObject): { readonly object: string; readonly owner?: string } {
  const owner = controllerOf(object);
  const { namespace } = object.metadata;
  return {
    object: logName(object.kind, keyOf(object)),
    owner: owner && logName(owner.kind, keyFor({ namespace, name: owner.name })),
  };
}
