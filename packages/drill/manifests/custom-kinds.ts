import { nearMissOf } from "#input/near-miss";
import { groupOf } from "#kube/resources";
import type { NameResolver } from "../objects/names.ts";
import type { WrittenObject } from "../objects/written-objects.ts";

/** Whether `group` is a wrong guess at a built-in one, as `rbac.k8s.io` and `apps.k8s.io` are. */
const isGuessAt = (group: string, builtIn: string): boolean =>
  builtIn.startsWith(group) || (group.endsWith(".k8s.io") && group.split(".")[0] === builtIn.split(".")[0]);

/**
 * Whether the object's kind is a custom one from another cluster, and not a misspelling of a kind that is known here.
 */
export function isUnknownCustomKind({ apiVersion, kind, live }: WrittenObject, names: NameResolver): boolean {
  const group = groupOf(apiVersion);
  const groups = names.groups();
  const groupsOfKind = names.groups(kind);
  // The group of a CustomResourceDefinition must have a dot.
  if (!group.includes(".")) return false;
  // A cluster has served it, so it is not misspelt.
  if (live) return !groupsOfKind.includes(group);
  if (groups.includes(group) || nearMissOf(group, groups)) return false;
  return !groupsOfKind.some((builtIn) => isGuessAt(group, builtIn));
}
