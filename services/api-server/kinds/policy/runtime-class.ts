// Upstream: pkg/apis/node/validation/validation.go.
import type { RuntimeClass } from "#kube/types";
import type { KindRules } from "../kind-rules.ts";
import { storedPartWarning } from "../no-effect.ts";
import { checkToleration } from "../pods/validate-placement.ts";
import { table, text } from "../printing.ts";
import { each, formatted, immutable, type Errors } from "../validation/fields.ts";
import { dnsLabel } from "../validation/formats.ts";
import { checkLabels } from "../validation/labels.ts";
import { checkAmount, checkContainerResourceName } from "../validation/resources.ts";

function* checkRuntimeClass({ handler, overhead, scheduling }: RuntimeClass): Errors {
  yield* formatted("handler", handler ?? "", dnsLabel);
  for (const [name, quantity] of Object.entries(overhead?.podFixed ?? {})) {
    const path = `overhead.limits[${name}]`;
    yield* [...checkContainerResourceName(path, name), ...checkAmount(path, name, quantity)];
  }
  yield* checkLabels("scheduling.nodeSelector", scheduling?.nodeSelector);
  yield* each("scheduling.tolerations.tolerations", scheduling?.tolerations, checkToleration);
}

export const runtimeClassRules: KindRules<RuntimeClass> = {
  allowsCreateOnUpdate: true,
  requiresResourceVersion: true,
  validate: (runtimeClass, old) => [
    ...checkRuntimeClass(runtimeClass),
    ...(old ? immutable("handler", runtimeClass.handler, old.handler) : []),
  ],
  warnings: ({ handler }) => [storedPartWarning("runtimeHandler", `the handler ${handler}`)],
  columns: table(text("Handler", ({ handler }) => handler)),
};
