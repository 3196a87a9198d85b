// Upstream: pkg/apis/apps/validation/validation.go.
import { controllerOf } from "#kube/meta";
import { groupOf } from "#kube/resources";
import type { ControllerRevision } from "#kube/types";
import type { KindRules } from "../kind-rules.ts";
import { NONE, table, text } from "../printing.ts";
import { immutable, nonNegative, present } from "../validation/fields.ts";

function controllerText(revision: ControllerRevision): string {
  const owner = controllerOf(revision);
  if (!owner) return NONE;
  return `${[owner.kind.toLowerCase(), groupOf(owner.apiVersion)].filter(Boolean).join(".")}/${owner.name}`;
}

export const controllerRevisionRules: KindRules<ControllerRevision> = {
  validate: ({ data, revision }, old) => [
    ...present("data", data, "data is mandatory"),
    ...nonNegative("revision", revision),
    ...(old ? immutable("data", data, old.data) : []),
  ],
  columns: table(
    text("Controller", controllerText),
    text("Revision", ({ revision }) => revision),
  ),
};
