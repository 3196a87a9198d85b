// Views of a stored object: what each subresource's URL shows of it, and how a write to that URL changes it.
import type { JsonObject } from "#kube/json";
import type { KubeObject, Scale } from "#kube/types";
import { decode } from "../codec/decode.ts";
import { cloneJson } from "../codec/json.ts";
import { structOfKind } from "../codec/struct.ts";
import { invalidObject, methodNotAllowed, noSuchPath, notImplemented } from "../errors/api-errors.ts";
import { nonNegative } from "../kinds/validation/fields.ts";
import { andThen, type MaybePromise } from "../maybe-promise.ts";
import {
  hasSubresource,
  inServedForm,
  inVersionOf,
  storedFormOf,
  type ApiResource,
} from "../registry/registry.ts";
import { decodeFor, type BodyType, type Editable } from "./input.ts";
import { toJson, type Item, type Target, type WriteRequest } from "./request.ts";

export interface View extends BodyType {
  /** Returns what the URL shows. The result may share parts with `stored`, or be `stored` itself. */
  read(stored: KubeObject): unknown;
  /** Returns the object to store, with its defaults. It shares nothing with `old`. */
  write(input: Editable, old: KubeObject, request: WriteRequest): Editable;
}

export function bodyTypeOf({ apiVersion, kind, struct }: ApiResource): BodyType {
  if (!struct) throw methodNotAllowed();
  return { apiVersion, kind, struct };
}

/** Converts the input to its stored form, and sets its defaults. */
export function toStored(input: Editable, request: WriteRequest): Editable {
  const { converted, rules } = request.resource;
  let object = input;
  if (converted) {
    const document = converted.conversion.toStored({ ...input, apiVersion: converted.from.apiVersion });
    object = decodeFor(request, bodyTypeOf(converted.from), document).object as Editable;
  }
  rules.setDefaults?.(object);
  return object;
}

export function emptyStatus(resource: ApiResource): unknown {
  const status = storedFormOf(resource).struct?.fields.get("status")?.struct;
  return status && decode(status, {}).object;
}

/** Makes a view that shows the whole object. `combine` chooses which parts of a write are kept. */
const objectView =
  (combine: (next: Editable, old: Editable, resource: ApiResource) => Editable) =>
  (resource: ApiResource): View => ({
    read: (stored) => inServedForm(resource, stored),
    write: (input, old, request) => combine(toStored(input, request), old as Editable, resource),
    ...bodyTypeOf(resource),
  });

const wholeObject = objectView((next, old, resource) =>
  hasSubresource(resource, "status") ? Object.assign(next, { status: cloneJson(old.status) }) : next,
);

const statusOnly = objectView((next, old) => Object.assign(next, { spec: cloneJson(old.spec) }));

const ephemeralContainersOnly = objectView((next, old) => {
  const kept = cloneJson(old);
  (kept.spec as JsonObject).ephemeralContainers = (next.spec as JsonObject).ephemeralContainers;
  kept.metadata.resourceVersion = next.metadata.resourceVersion;
  return kept;
});

export function setReplicas({ rules }: ApiResource, object: Editable, replicas: number): void {
  if (rules.setReplicas) rules.setReplicas(object, replicas);
  else (object.spec as JsonObject).replicas = replicas;
}

function scaleView(resource: ApiResource): View {
  const { rules } = resource;
  const type = { apiVersion: "autoscaling/v1", kind: "Scale" };
  return {
    ...type,
    struct: structOfKind(type.apiVersion, type.kind),
    read(stored): Scale {
      const scale = rules.scale?.(stored);
      if (!scale) throw notImplemented(`scaling a ${stored.kind}`);
      const { name, namespace, uid, resourceVersion, creationTimestamp } = stored.metadata;
      return {
        ...type,
        metadata: { name, namespace, uid, resourceVersion, creationTimestamp },
        spec: { replicas: scale.specReplicas || undefined },
        status: { replicas: scale.statusReplicas, selector: scale.selector || undefined },
      };
    },
    write(input, old) {
      const replicas = (input as Scale).spec?.replicas ?? 0;
      const errors = [...nonNegative("spec.replicas", replicas)];
      if (errors.length > 0) throw invalidObject(type, old.metadata.name, errors);
      const next = cloneJson(old) as Editable;
      setReplicas(resource, next, replicas);
      return next;
    },
  };
}

/** The views, by subresource. A kind's rules can see which subresource a write came through. */
const VIEWS = new Map<string, (resource: ApiResource) => View>([
  ["", wholeObject],
  ["status", statusOnly],
  ["finalize", wholeObject],
  ["resize", wholeObject],
  ["ephemeralcontainers", ephemeralContainersOnly],
  ["scale", scaleView],
]);

export function viewOf({ resource, subresource }: Target): View {
  if (subresource && !hasSubresource(resource, subresource)) throw noSuchPath();
  const view = VIEWS.get(subresource)?.(resource);
  if (!view) throw notImplemented(`${resource.plural}/${subresource}`);
  return view;
}

/** Returns stored items in the version of the target. Only custom resources differ, and only they may have to wait. */
export function itemsAt(
  { resource }: Target,
  items: readonly Item[],
  warn?: WriteRequest["warn"],
): MaybePromise<readonly Item[]> {
  if (!resource.custom) return items;
  const converted = inVersionOf(
    resource,
    items.map(({ object }) => object),
    warn,
  );
  return andThen(converted, (objects) =>
    objects.map((object) => ({
      object,
      get json(): Buffer {
        return toJson(object);
      },
    })),
  );
}

export const itemAt = (target: Target, item: Item, warn?: WriteRequest["warn"]): MaybePromise<Item> =>
  target.resource.custom ? andThen(itemsAt(target, [item], warn), ([converted = item]) => converted) : item;

/** Returns the JSON that the target shows for one of `itemsAt`. Most often that is the stored JSON, unchanged. */
export function jsonAt(target: Target, item: Item): Buffer {
  if (!target.subresource && !target.resource.converted) return item.json;
  const shown = viewOf(target).read(item.object);
  return shown === item.object ? item.json : toJson(shown);
}
