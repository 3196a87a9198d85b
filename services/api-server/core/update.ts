// Decides what is stored when a request gives an object's whole next state.
import { sameJson } from "#kube/meta";
import type { KubeObject } from "#kube/types";
import type { AdmissionChain } from "../admission/chain.ts";
import { sameButForTimes, type ManagedFields } from "../apply/ownership.ts";
import type { WriteContext } from "../kinds/kind-rules.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import { inStorageVersion } from "../registry/registry.ts";
import type { Entry } from "../storage/entry.ts";
import type { Decision } from "../storage/writer.ts";
import { decisionFor } from "./deletion.ts";
import { managedFieldsAfterUpdate } from "./field-management.ts";
import type { Editable } from "./input.ts";
import { mutateAndValidate } from "./mutate-and-validate.ts";
import { checkIdentityGiven, checkIntendedFor } from "./preconditions.ts";
import type { WriteRequest } from "./request.ts";
import { toStored, type View } from "./views.ts";

/** A decoded object from a create, update, patch or apply. */
export interface Submission {
  readonly request: WriteRequest;
  readonly input: Editable;
  readonly context: WriteContext;
  /** The field managers after an apply. Undefined for any other request. */
  readonly appliedManagers?: ManagedFields;
  /** The input is in its stored form, and has been through the mutating webhooks. */
  readonly isMutated?: boolean;
}

function setManagedFields({ metadata }: Editable, managers: ManagedFields): void {
  Object.assign(metadata, { managedFields: managers.length > 0 ? managers : undefined });
}

export function decideCreation(
  { request, input, context, appliedManagers, isMutated }: Submission,
  admission: AdmissionChain,
  nameIsGenerated = false,
): MaybePromise<Decision> {
  const object = isMutated ? input : toStored(input, request);
  if (!isMutated) {
    setManagedFields(
      object,
      appliedManagers ?? managedFieldsAfterUpdate(request, undefined, object, context.now.timestamp),
    );
  }
  const admitted = mutateAndValidate(
    { request, object, old: undefined, context, nameIsGenerated, isMutated },
    admission,
  );
  const converted = andThen(admitted, () => inStorageVersion(request.resource, object, request.warn));
  return andThen(converted, (stored): Decision => ({ type: "put", object: stored }));
}

/** The object that an update replaces. */
export interface Replaced {
  readonly view: View;
  readonly current: Entry;
  /** The current object, in the request's version. */
  readonly old: KubeObject;
}

export function decideUpdate(
  { request, input, context, appliedManagers }: Submission,
  { view, current, old }: Replaced,
  admission: AdmissionChain,
): MaybePromise<Decision> {
  const { rules } = request.resource;
  if (request.byUser) checkIdentityGiven(request, input.metadata, old);
  checkIntendedFor(request.resource, input.metadata, old);
  const object = view.write(input, old, request);
  const managers = appliedManagers ?? managedFieldsAfterUpdate(request, old, object, context.now.timestamp);
  const admitted = mutateAndValidate({ request, object, old, context }, admission);
  const converted = andThen(admitted, () => inStorageVersion(request.resource, object, request.warn));
  return andThen(converted, (storable) => {
    const stored = storable as Editable;
    const { managedFields } = old.metadata;
    // Applying the same configuration again is no change, although its manager's entry would get a new time.
    if (managedFields && sameButForTimes(managers, managedFields)) {
      setManagedFields(stored, managedFields);
      if (sameJson(stored, current.object)) return decisionFor(rules, stored, current);
    }
    setManagedFields(stored, managers);
    return decisionFor(rules, stored, current);
  });
}
