// Upstream: pkg/apis/coordination/validation/validation.go.
import type { Lease } from "#kube/types";
import { invalid } from "../../errors/field-errors.ts";
import type { KindRules } from "../kind-rules.ts";
import { table, text } from "../printing.ts";
import { nonNegative } from "../validation/fields.ts";

export const leaseRules: KindRules<Lease> = {
  allowsCreateOnUpdate: true,
  requiresResourceVersion: true,
  validate: ({ spec: { leaseDurationSeconds: seconds = 1, leaseTransitions } }) => [
    ...(seconds > 0 ? [] : [invalid("spec.leaseDurationSeconds", seconds, "must be greater than 0")]),
    ...nonNegative("spec.leaseTransitions", leaseTransitions),
  ],
  columns: table(text("Holder", ({ spec }) => spec.holderIdentity ?? "")),
};
