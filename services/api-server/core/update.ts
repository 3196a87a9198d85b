// What becomes of a stored object when an update, a patch or an apply gives its next state.
import { sameJson } from "#kube/meta";
import type { KubeObject } from "#kube/types";
import { sameButForTimes, type Owners } from "../apply/ownership.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import type { Entry } from "../storage/entry.ts";
import type { Decision } from "../storage/writer.ts";
import { admitUpdate, checkIdentityGiven, checkIntendedFor } from "./before-write.ts";
import { changeTo } from "./deletion.ts";
import { ownersAfterUpdate } from "./field-management.ts";
import type { Editable } from "./input.ts";
import type { WriteRequest } from "./request.ts";
import type { View } from "./views.ts";

interface Update {
  readonly request: WriteRequest;
  readonly view: View;
  readonly input: Editable;
  readonly current: Entry;
  /** The current object, as the resource's rules see it. */
  readonly old: KubeObject;
  readonly context: WriteContext;
}

export function setOwners({ metadata }: Editable, owners: Owners = []): void {
  Object.assign(metadata, { managedFields: owners.length > 0 ? owners : undefined });
}

/** `applied` is the owners after an apply. */
export function replacement(
  { request, view, input, current, old, context }: Update,
  applied?: Owners,
): Decision {
  if (request.byUser) checkIdentityGiven(request, input.metadata, old);
  checkIntendedFor(request.resource, input.metadata, old);
  const object = view.write(input, old, request);
  const owners = applied ?? ownersAfterUpdate(request, old, object, context.now.timestamp);
  admitUpdate(request, object, old, context);
  const stored = (request.resource.custom?.toStored(object) ?? object) as Editable;
  const { managedFields } = old.metadata;
  // Applying the same thing again is no change, though it would bring a new time.
  if (managedFields && sameButForTimes(owners, managedFields)) {
    setOwners(stored, managedFields);
    if (sameJson(stored, current.object)) return changeTo(stored, current);
  }
  setOwners(stored, owners);
  return changeTo(stored, current);
}
