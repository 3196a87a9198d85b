// Upstream: staging/src/k8s.io/apiserver/pkg/storage/names/generate.go.
import type { Random } from "#base/random";
import { NAME_ALPHABET } from "#kube/well-known";

const NAME_SUFFIX_LENGTH = 5;
const MAX_GENERATED_NAME_LENGTH = 63;

export function generateName(prefix: string, random: Random): string {
  let name = prefix.slice(0, MAX_GENERATED_NAME_LENGTH - NAME_SUFFIX_LENGTH);
  for (let i = 0; i < NAME_SUFFIX_LENGTH; i++)
    name += NAME_ALPHABET.charAt(random.below(NAME_ALPHABET.length));
  return name;
}
