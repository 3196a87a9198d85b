import type { ComponentStatus, KubeObject } from "#kube/types";
import type { KindRules } from "../kind-rules.ts";
import { nameColumn, text } from "../printing.ts";

export const componentStatusRules: KindRules<ComponentStatus & KubeObject> = {
  columns: [
    nameColumn,
    text("Status", ({ conditions }) => (conditions?.[0]?.status === "True" ? "Healthy" : "Unhealthy")),
    text("Message", ({ conditions }) => conditions?.[0]?.message ?? ""),
    text("Error", ({ conditions }) => conditions?.[0]?.error ?? ""),
  ],
};
