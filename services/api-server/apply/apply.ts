// Server-side apply as a pure function from the live object and a configuration to the next object.
// Upstream: merge/update.go in kubernetes-sigs/structured-merge-diff.
import { canonicalJson, isJsonObject } from "#kube/json";
import type { ObjectMeta } from "#kube/types";
import { union, without, type FieldSet } from "./field-set.ts";
import { checkNoConflicts, fieldsOf, transferOwnership, isSameManager, SERVER_FIELDS } from "./ownership.ts";
import type { Manager, ManagedFields } from "./ownership.ts";
import type { Shape } from "./shape.ts";
import { differenceOf, fieldsClaimed, merged, touchedBy, withoutReleased } from "./values.ts";

/** The annotation in which client-side apply keeps what it last applied. */
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export interface Document {
  readonly metadata?: ObjectMeta;
}

export interface ApplyInput {
  readonly shape: Shape;
  readonly live: Document;
  readonly managers: ManagedFields;
  readonly configuration: Document;
  readonly manager: Manager;
  readonly force: boolean;
  /** Drops the fields that a write to this subresource cannot change. */
  readonly writable: (fields: FieldSet | undefined) => FieldSet | undefined;
}

/**
 * Returns the fields that client-side apply set and nobody has changed since. kubectl may take those over without a
 * conflict.
 */
function clientSideFields(shape: Shape, live: Document, lastApplied: string): FieldSet | undefined {
  try {
    const previous: unknown = JSON.parse(lastApplied);
    if (!isJsonObject(previous)) return undefined;
    return without(fieldsClaimed(shape, previous), touchedBy(differenceOf(shape, previous, live)));
  } catch {
    return undefined;
  }
}

/** Updates the last-applied annotation, so that going back to client-side apply does no harm. */
function withLastApplied(document: Document, configuration: Document): Document {
  const given = configuration.metadata?.annotations;
  const annotations = given && { ...given, [LAST_APPLIED]: undefined };
  const text = canonicalJson({ ...configuration, metadata: { ...configuration.metadata, annotations } });
  const { metadata } = document;
  return {
    ...document,
    metadata: { ...metadata, annotations: { ...metadata?.annotations, [LAST_APPLIED]: `${text}\n` } },
  };
}

/**
 * Merges the configuration into the live object. The result is not yet decoded. Throws a 409 on a conflict, unless
 * forced.
 */
export function applyConfiguration(application: ApplyInput): {
  readonly document: Document;
  readonly managers: ManagedFields;
} {
  const { shape, live, managers, configuration, manager, force, writable } = application;
  const claimed = writable(fieldsClaimed(shape, configuration));
  const previous = managers.find((entry) => isSameManager(entry, manager));
  const stillOwned = managers
    .filter((entry) => entry !== previous)
    .map(fieldsOf)
    .reduce(union, union(claimed, SERVER_FIELDS));
  const whole = merged(shape, live, configuration);
  const document = withoutReleased(shape, whole, fieldsOf(previous), stillOwned) as Document;

  const { changed, removed } = differenceOf(shape, live, document);
  const write = { changed: writable(changed), removed: writable(removed) };
  const lastApplied = manager.manager === "kubectl" ? live.metadata?.annotations?.[LAST_APPLIED] : undefined;
  if (!force) {
    const inherited = lastApplied ? clientSideFields(shape, live, lastApplied) : undefined;
    checkNoConflicts(managers, manager, without(write.changed, inherited));
  }
  return {
    document:
      lastApplied && document.metadata?.annotations?.[LAST_APPLIED]
        ? withLastApplied(document, configuration)
        : document,
    managers: transferOwnership(managers, manager, claimed, write),
  };
}
