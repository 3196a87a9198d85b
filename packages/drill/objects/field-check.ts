// Refuses the path of a field that no object of its kind can have.
import { UserError } from "#base/errors";
import { someOf } from "#base/words";
import { misspellingOf } from "#input/near-miss";
import { suggestion } from "#input/validate";
import { parseFieldPath } from "#judge/field-path";
import { COMMON_CONDITION_TYPES, CONDITION_TYPES } from "#kube/condition-types";
import type { Resource } from "#kube/resources";
import { schemaTable } from "#kube/schema/table";
import { objectType, SCALAR, type FieldType } from "./field-types.ts";

type Segment = ReturnType<typeof parseFieldPath>[number];

const isIndex = (key: string): boolean => /^\d+$/.test(key);

/** The type under a key of this type. `place` names the outer field in messages. */
function typeUnder(type: FieldType, key: string, place: string): FieldType {
  switch (type.shape) {
    case "any":
      return type;
    case "scalar":
      throw new UserError(`${place} is a single value, so it has no ${isIndex(key) ? `item ${key}` : key}`);
    case "list":
      if (isIndex(key)) return type.item();
      if (key === "length") return SCALAR;
      throw new UserError(`${place} is a list; choose an item before ${key}, as with [0] or [name=web]`);
    case "mapping": {
      const inner = type.fields.get(key) ?? type.others;
      if (inner) return inner();
      if (isIndex(key)) throw new UserError(`${place} is not a list, so it has no item ${key}`);
      const keys = [...type.fields.keys()];
      throw new UserError(`${place} has no field ${key}${suggestion(key, keys, `; it has ${someOf(keys)}`)}`);
    }
  }
}

function selectedType(type: FieldType, key: string, place: string): FieldType {
  if (type.shape === "any") return type;
  if (type.shape !== "list") throw new UserError(`${place} is not a list, so [${key}=…] selects nothing`);
  const item = type.item();
  typeUnder(item, key, `an item of ${place}`);
  return item;
}

function checkConditionType(written: string, { apiVersion, kind }: Resource): void {
  // A custom kind may well have `Completed` where a Job has `Complete`.
  const builtIn = `${apiVersion}/${kind}` in schemaTable.kinds;
  const meant = misspellingOf(written, builtIn ? CONDITION_TYPES : COMMON_CONDITION_TYPES);
  if (meant) throw new UserError(`no condition has the type ${written}; did you mean ${meant}?`);
}

function extended(path: string, segment: Segment): string {
  if (typeof segment !== "string") return `${path}[${segment.key}=${segment.value}]`;
  if (isIndex(segment) || !/^[\w-]+$/.test(segment)) return `${path}[${segment}]`;
  return path ? `${path}.${segment}` : segment;
}

/**
 * Throws a `UserError` if no object of the kind can have a field at the path. `customSchema` is a custom kind's
 * `openAPIV3Schema`.
 */
export function checkFieldPath(path: string, resource: Resource, customSchema: unknown): void {
  let type = objectType(resource, customSchema);
  let walked = "";
  for (const segment of parseFieldPath(path)) {
    const place = walked ? `${resource.kind}'s ${walked}` : resource.kind;
    if (typeof segment === "string") type = typeUnder(type, segment, place);
    else {
      type = selectedType(type, segment.key, place);
      if (segment.key === "type" && walked === "status.conditions")
        checkConditionType(segment.value, resource);
    }
    walked = extended(walked, segment);
  }
}
