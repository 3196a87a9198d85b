// Refuses the name of an object, a container or a port that the drill's cluster cannot have.
import { UserError } from "#base/errors";
import { someOf } from "#base/words";
import { nearMissOf } from "#input/near-miss";
import { suggestion } from "#input/validate";
import { withoutNamespace } from "#record/record";
import type { NameResolver, Ref } from "./names.ts";

const MAX_NAMES_SHOWN = 8;

/**
 * Whether an unknown name is an error. Where the user's program could create anything, only a near miss of a known name
 * is.
 */
function isMistake(
  { objects: { otherWriters } }: NameResolver,
  name: string,
  known: readonly string[],
): boolean {
  if (otherWriters === "any" || known.includes(name)) return false;
  return otherWriters === "none" || nearMissOf(name, known) !== undefined;
}

/** The end of a sentence that names the object that was probably meant. */
function adviceOn(text: string, { id, name }: Ref, siblings: readonly string[], names: NameResolver): string {
  const spelt = (sibling: string): string => text.slice(0, -name.length) + sibling;
  const mistyped = nearMissOf(name, siblings);
  if (mistyped) return `; did you mean ${spelt(mistyped)}?`;
  const sameName = names.knownIds().filter((known) => known.endsWith(`/${name}`));
  const elsewhere = sameName.find((known) => withoutNamespace(known) === withoutNamespace(id));
  if (elsewhere) return `; did you mean ${elsewhere}?`;
  const isWorkload = (each: string): boolean =>
    /\/(deployment|statefulset|daemonset|job|cronjob|pod)\//.test(each);
  const workload = sameName.find(isWorkload);
  if (workload && isWorkload(id)) return `; did you mean ${names.shorten(workload)}?`;
  if (siblings.length === 0) return " in the manifests, or in an apply step before this";
  return `; there is ${someOf(siblings.map(spelt), MAX_NAMES_SHOWN)}`;
}

/** Resolves a name, of one of `kinds` if given. Throws UserError if nothing in the drill could make that object. */
export function checkObject(names: NameResolver, text: string, kinds?: readonly string[]): Ref {
  const ref = kinds ? names.resolveAmong(text, kinds) : names.resolve(text);
  const { id, name } = ref;
  if (names.isKnown(id) || names.objects.couldBeGenerated(id)) return ref;
  const prefix = id.slice(0, -name.length);
  const siblings = names
    .knownIds()
    .flatMap((known) => (known.startsWith(prefix) ? known.slice(prefix.length) : []));
  if (!isMistake(names, name, siblings)) return ref;
  throw new UserError(`there is no ${text}${adviceOn(text, ref, siblings, names)}`);
}

function checkPart(
  names: NameResolver,
  { id }: Ref,
  noun: string,
  name: string,
  known?: readonly string[],
): void {
  if (!known || !isMistake(names, name, known)) return;
  const listed = `; it has ${known.join(", ")}`;
  const advice = /^\d+$/.test(name) && known.length > 0 ? listed : suggestion(name, known, listed);
  throw new UserError(`${names.shorten(id)} has no ${noun} ${name}${advice}`);
}

export function checkContainer(names: NameResolver, owner: Ref, container?: string): void {
  if (container === undefined) return;
  checkPart(names, owner, "container", container, names.objects.containersOf(owner.id, owner.resource.kind));
}

/**
 * Throws a `UserError` if the Service has no such port. `port` is a name or a number, or is empty for the first port.
 */
export function checkServicePort(names: NameResolver, service: Ref, port: string): void {
  if (port !== "") checkPart(names, service, "port", port, names.objects.portsOf(service.id));
}
