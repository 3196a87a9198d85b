// Upstream: `ComputeHash` in pkg/controller/controller_utils.go.
import { canonicalJson } from "#kube/json";
import type { PodTemplateSpec } from "#kube/types";
import { NAME_ALPHABET } from "#kube/well-known";

const FNV_OFFSET = 0x811c9dc5;
const FNV_PRIME = 0x01000193;

/**
 * Hashes a pod template. The hash has the form of Kubernetes' but not its value, which depends on Go's memory
 * layout.
 */
export function templateHash(template: PodTemplateSpec, collisionCount = 0): string {
  let hash = FNV_OFFSET;
  for (const byte of Buffer.from(canonicalJson([template, collisionCount]))) {
    hash = Math.imul(hash ^ byte, FNV_PRIME);
  }
  return [...Buffer.from(String(hash >>> 0))]
    .map((digit) => NAME_ALPHABET[digit % NAME_ALPHABET.length])
    .join("");
}
