import { UserError } from "#base/errors";
import { isJsonObject } from "#kube/json";

type Segment = string | { readonly key: string; readonly value: string };

const SEGMENT = /(?:^|\.)([\w-]+)|\[(?:(\w+)=([^\]]*)|"([^"]*)"|([^\]="]+))\]/gy;

/**
 * Parses a path such as `status.conditions[type=Ready].status`, `spec.containers[0].image` or
 * `metadata.labels[a.b/c]`.
 */
export function parseFieldPath(written: string): Segment[] {
  const path = written.replace(/^\./, "");
  const matches = [...path.matchAll(SEGMENT)];
  if (path === "" || matches.map(([match]) => match).join("") !== path) {
    throw new UserError(
      `${JSON.stringify(written)} is not a path such as status.conditions[type=Ready].status`,
    );
  }
  return matches.map(
    ([, name, key = "", value = "", quoted, bare]) => name ?? quoted ?? bare ?? { key, value },
  );
}

export function fieldAt(object: unknown, path: string): unknown {
  return parseFieldPath(path).reduce((value: unknown, segment): unknown => {
    if (typeof segment !== "string") {
      const items: unknown[] = Array.isArray(value) ? value : [];
      return items.find((item) => isJsonObject(item) && String(item[segment.key]) === segment.value);
    }
    const hasField = typeof value === "object" && value !== null && Object.hasOwn(value, segment);
    return hasField ? (value as Record<string, unknown>)[segment] : undefined;
  }, object);
}
