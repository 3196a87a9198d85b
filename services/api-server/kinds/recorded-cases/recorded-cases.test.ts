// Each case beside this file creates an object, patches it if it has a patch, and lists what
// Kubernetes 1.34.3 answers. A message that ends in "…" goes on to print Go's internal types.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import jsonPatch from "fast-json-patch";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { accepted, write } from "../rules.fixtures.ts";

function outcomeOf({ object, patch, subresource }) {
  if (!patch) return write(object);
  const old = accepted(object);
  return write(jsonPatch.applyPatch(structuredClone(old), structuredClone(patch)).newDocument, {
    old,
    subresource,
  });
}

for (const file of readdirSync(import.meta.dirname).filter((name) => name.endsWith(".yaml"))) {
  describe(file, () => {
    for (const { name, errors = [], warnings = [], ...request } of parse(
      readFileSync(join(import.meta.dirname, file), "utf8"),
    )) {
      test(name, () => {
        const shortened = (message) =>
          errors.find((e) => e.endsWith("…") && message.startsWith(e.slice(0, -1))) ?? message;
        const outcome = outcomeOf(request);
        expect(new Set(outcome.errors.map(shortened))).toEqual(new Set(errors));
        expect(new Set(outcome.warnings)).toEqual(new Set(warnings));
      });
    }
  });
}
