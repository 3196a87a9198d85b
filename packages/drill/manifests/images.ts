import { isJsonObject } from "#kube/json";

/** Keys under which `image` is a name that the user chose or a report of what ran, and no image to run. */
const OTHER_KEYS = new Set([
  ...["data", "stringData", "binaryData", "status"],
  ...["metadata", "selector", "matchLabels", "nodeSelector"],
]);

function* walk(value: unknown): Generator<string> {
  if (Array.isArray(value)) for (const item of value) yield* walk(item);
  if (!isJsonObject(value)) return;
  if (typeof value.op === "string" && typeof value.path === "string") {
    // An operation of a JSON patch is read as the mapping that it would make.
    const keys = value.path.split("/").slice(1);
    if (value.op !== "test") yield* walk(keys.reduceRight((inner, key) => ({ [key]: inner }), value.value));
    return;
  }
  for (const [key, inner] of Object.entries(value)) {
    if (key === "image" && typeof inner === "string" && inner !== "") yield inner;
    else if (!OTHER_KEYS.has(key)) yield* walk(inner);
  }
}

/** The images that objects, merge patches or JSON patches name, each once. A custom object's `image` counts too. */
export const imagesIn = (value: unknown): string[] => [...new Set(walk(value))];
