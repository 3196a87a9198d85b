import { RecentMap } from "#base/recent-map";
import type { PodSpec } from "#kube/types";
import type { Errors } from "../validation/fields.ts";

const MAX_REMEMBERED_SPECS = 64;
const MAX_REMEMBERED_CHARACTERS = 16_000;
/** The name that admission generates for a pod's token volume. It is all that differs between the specs of replicas. */
const TOKEN_VOLUME_NAME = /^kube-api-access-[a-z0-9]{5}$/;

/**
 * Returns a text that two specs have in common only if one is the other with its token volume renamed throughout.
 * No rule tells one such name from another, so both are valid or neither is. JSON holds no raw NUL.
 */
function fingerprintOf(spec: PodSpec): string {
  const text = JSON.stringify(spec);
  const name = spec.volumes?.at(-1)?.name ?? "";
  return TOKEN_VOLUME_NAME.test(name) ? text.replaceAll(name, "\0") : text;
}

/** Wraps a check of pod specs so that it runs once for the replicas of a valid template. */
export function rememberingValidSpecs(check: (spec: PodSpec) => Errors): (spec: PodSpec) => Errors {
  const valid = new RecentMap<true>(MAX_REMEMBERED_SPECS);
  return (spec) => {
    const fingerprint = fingerprintOf(spec);
    if (valid.get(fingerprint)) return [];
    const errors = [...check(spec)];
    if (errors.length === 0 && fingerprint.length <= MAX_REMEMBERED_CHARACTERS) valid.set(fingerprint, true);
    return errors;
  };
}
