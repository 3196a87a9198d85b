import type { CustomResourceDefinition, KubeObject, Mutable } from "#kube/types";
import type { KindRules } from "../kinds/kind-rules.ts";
import type { ApiResource } from "../registry/registry.ts";
import { resourcesOf } from "./custom-resource.ts";

/**
 * Returns the resources of a definition that is part of the server. Its own `validate` gets only the objects that the
 * schema accepts.
 */
export function builtInResourcesOf<T extends KubeObject>(
  spec: CustomResourceDefinition["spec"],
  own: Pick<KindRules<T>, "prepare" | "validate" | "warnings">,
): ApiResource[] {
  const definition = { spec, status: {} } as CustomResourceDefinition;
  return resourcesOf(definition, new AbortController().signal).map(({ resource }) => ({
    ...resource,
    builtIn: true,
    rules: {
      ...resource.rules,
      ...own,
      prepare(object: Mutable<T>, old: T | undefined, context) {
        resource.rules.prepare?.(object, old, context);
        own.prepare?.(object, old, context);
      },
      validate(object: T, old: T | undefined, context) {
        const errors = resource.rules.validate?.(object, old, context) ?? [];
        return errors.length > 0 ? errors : (own.validate?.(object, old, context) ?? []);
      },
    },
  }));
}
