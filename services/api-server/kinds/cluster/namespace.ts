// Upstream: pkg/registry/core/namespace/strategy.go and pkg/apis/core/validation/validation.go.
import type { Mutable, Namespace } from "#kube/types";
import { FOREGROUND_FINALIZER, NAMESPACE_FINALIZER, ORPHAN_FINALIZER } from "#kube/well-known";
import { invalid } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { formatted, type Errors } from "../validation/fields.ts";
import { dnsLabel, namedLike, qualifiedName } from "../validation/formats.ts";

const STANDARD_FINALIZERS = [NAMESPACE_FINALIZER, ORPHAN_FINALIZER, FOREGROUND_FINALIZER];

function* checkNamespace({ spec }: Namespace): Errors {
  for (const finalizer of spec.finalizers ?? []) {
    yield* formatted("spec.finalizers", finalizer, qualifiedName);
    if (finalizer.includes("/") || STANDARD_FINALIZERS.includes(finalizer)) continue;
    yield invalid(
      "spec.finalizers",
      finalizer,
      "name is neither a standard finalizer name nor is it fully qualified",
    );
  }
}

function setNameLabel({ metadata }: Mutable<Namespace>): void {
  if (metadata.name) (metadata.labels ??= {})["kubernetes.io/metadata.name"] = metadata.name;
}

export const namespaceRules: KindRules<Namespace> = {
  validateName: namedLike(dnsLabel),
  // The label is a default too, so that the selectors of mutating webhooks see it.
  setDefaults: setNameLabel,
  prepare(namespace, old, { subresource }) {
    const { metadata, spec } = namespace;
    setNameLabel(namespace);
    namespace.status = { ...namespace.status, phase: metadata.deletionTimestamp ? "Terminating" : "Active" };
    if (!old) spec.finalizers = [...new Set([...(spec.finalizers ?? []), NAMESPACE_FINALIZER])];
    else if (subresource === "") namespace.spec = structuredClone(old.spec) as typeof spec;
  },
  validate: (namespace) => [...checkNamespace(namespace)],
  selectableFields: { "status.phase": ({ status }) => status.phase ?? "" },
  specFinalizers: ({ spec }) => spec.finalizers,
  markDeleted: (marked) => ({
    ...marked,
    metadata: { ...marked.metadata, deletionGracePeriodSeconds: undefined },
    status: { ...marked.status, phase: "Terminating" },
  }),
  columns: table(text("Status", ({ status }) => status.phase ?? "")),
};
