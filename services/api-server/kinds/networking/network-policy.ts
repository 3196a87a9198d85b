// Upstream: pkg/apis/networking/validation/validation.go and pkg/apis/networking/v1/defaults.go.
import type { NetworkPolicy } from "#kube/types";
import { specChanged } from "../generation.ts";
import type { KindRules } from "../kind-rules.ts";
import { selectorText, table, text } from "../printing.ts";
import { checkSelector } from "../validation/labels.ts";

export const networkPolicyRules: KindRules<NetworkPolicy> = {
  noEffect: "all traffic between pods is allowed",
  setDefaults({ spec }) {
    spec.podSelector ??= {};
    for (const { ports = [] } of [...(spec.ingress ?? []), ...(spec.egress ?? [])]) {
      for (const port of ports) port.protocol ??= "TCP";
    }
    if (!spec.policyTypes?.length)
      spec.policyTypes = spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"];
  },
  validate: ({ spec }) => [...checkSelector("spec.podSelector", spec.podSelector)],
  changesGeneration: specChanged,
  columns: table(text("Pod-Selector", ({ spec }) => selectorText(spec.podSelector))),
};
