import type { SchemaOptions, Tags } from "yaml";

/**
 * Makes a pattern require a digit. The library's pattern for a float also accepts `.` and `e2`, and parses them
 * as NaN.
 */
const withDigits = (test: RegExp): RegExp => new RegExp(`^(?![-+]?[._]*(?:[eE]|$))${test.source}`);

const customTags = (tags: Tags): Tags =>
  tags.flatMap((tag): Tags => {
    if (typeof tag === "string") return [tag];
    if (tag.format === "TIME" || /:(timestamp|binary|set|omap|pairs)$/.test(tag.tag)) return [];
    return [
      !tag.collection && tag.test && tag.tag.endsWith(":float")
        ? { ...tag, test: withDigits(tag.test) }
        : tag,
    ];
  });

/** YAML as Kubernetes reads it: 1.1, where `0644` is octal and `yes` is true, but only into the types that JSON has. */
export const KUBERNETES_YAML: SchemaOptions = { schema: "yaml-1.1", customTags };
