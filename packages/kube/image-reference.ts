const LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
const REGISTRY = new RegExp(`^(?:${LABEL}(?:\\.${LABEL})*|\\[[a-fA-F0-9:]+\\])(?::\\d+)?$`);
const PATH_PART = /^[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*$/;
const REFERENCE = /^([^:@]+)(?::\w[\w.-]{0,127})?(?:@([A-Za-z][A-Za-z0-9+._-]*):([0-9a-fA-F]{32,}))?$/;
const DIGEST_LENGTHS = new Map([
  ["sha256", 64],
  ["sha384", 96],
  ["sha512", 128],
]);
const MAX_PATH_LENGTH = 255;
const BAD_FORMAT = "invalid reference format";

/** Says why an image name is invalid, in the kubelet's words (`pkg/util/parsers/parsers.go`), or gives undefined. */
export function imageNameProblem(image: string): string | undefined {
  const problem = referenceProblem(image);
  const quoted = JSON.stringify(image);
  return (
    problem && `Failed to apply default image tag ${quoted}: couldn't parse image name ${quoted}: ${problem}`
  );
}

/** Says why an image name is invalid, in the words of Docker's parser, or gives undefined. */
export function referenceProblem(image: string): string | undefined {
  const [, registry, rest = image] = /^([^/]*[.:A-Z][^/]*|localhost)\/(.*)$/.exec(image) ?? [];
  const reference = registry || rest.includes("/") ? rest : `library/${rest}`;
  const [beforeTag = ""] = reference.split(":");
  if (beforeTag !== beforeTag.toLowerCase()) {
    return `${BAD_FORMAT}: repository name (${beforeTag}) must be lowercase`;
  }
  const [, path, algorithm, hex = ""] = REFERENCE.exec(reference) ?? [];
  if (!path?.split("/").every((part) => PATH_PART.test(part))) return BAD_FORMAT;
  if (registry && !REGISTRY.test(registry)) return BAD_FORMAT;
  if (path.length > MAX_PATH_LENGTH)
    return `repository name must not be more than ${MAX_PATH_LENGTH} characters`;
  if (!algorithm) return undefined;
  if (!DIGEST_LENGTHS.has(algorithm)) return "unsupported digest algorithm";
  if (hex.length !== DIGEST_LENGTHS.get(algorithm)) return "invalid checksum digest length";
  return hex === hex.toLowerCase() ? undefined : "invalid checksum digest format";
}
