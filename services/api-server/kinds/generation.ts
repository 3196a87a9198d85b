import { sameJson } from "#kube/meta";

export const specChanged = (object: { readonly spec: unknown }, old: { readonly spec: unknown }): boolean =>
  !sameJson(object.spec, old.spec);
