// Upstream: plugin/pkg/admission/network/defaultingressclass/admission.go.
import { CLASS_ANNOTATION } from "#ingress/classes";
import { ingressClasses, ingresses } from "#kube/resources";
import type { Ingress } from "#kube/types";
import { isWriteOf, type AdmissionPlugin, type ObjectAttributes } from "../plugin.ts";

const DEFAULT_ANNOTATION = "ingressclass.kubernetes.io/is-default-class";

/** Gives the default IngressClass to a new Ingress that names none. Of several defaults, the newest counts. */
export const defaultIngressClass: AdmissionPlugin<ObjectAttributes<Ingress>> = {
  name: "DefaultIngressClass",
  handles: (attributes) => isWriteOf(attributes, ingresses, "CREATE"),
  mutate({ object: { metadata, spec }, context }) {
    if (spec.ingressClassName !== undefined || metadata.annotations?.[CLASS_ANNOTATION] !== undefined) return;
    const [newest] = context
      .list(ingressClasses)
      .map((each) => each.metadata)
      .filter(({ annotations }) => annotations?.[DEFAULT_ANNOTATION] === "true")
      .sort((a, b) => b.creationTimestamp.localeCompare(a.creationTimestamp) || a.name.localeCompare(b.name));
    spec.ingressClassName = newest?.name;
  },
};
