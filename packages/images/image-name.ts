export const DEFAULT_REGISTRY = "docker.io";
const LEGACY_REGISTRY = "index.docker.io";

export interface ImageName {
  /** The repository with its registry, such as `docker.io/library/nginx`. */
  readonly repository: string;
  /** `:tag`, `@digest` or both; `:latest` if the name had neither. */
  readonly version: string;
}

/**
 * Parses an image reference and fills in Docker's defaults. The node agent has already checked that it is well
 * formed.
 */
export function parseImageName(name: string): ImageName {
  const [, path = name, version = ""] = /^(.*?)((?::[^:/@]+)?(?:@.*)?)$/.exec(name) ?? [];
  const [first = "", ...rest] = path.split("/");
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  const registry = hasRegistry && first !== LEGACY_REGISTRY ? first : DEFAULT_REGISTRY;
  const parts = hasRegistry ? rest : [first, ...rest];
  if (registry === DEFAULT_REGISTRY && parts.length === 1) parts.unshift("library");
  return { repository: [registry, ...parts].join("/"), version: version || ":latest" };
}

export const digestIn = ({ version }: ImageName): string | undefined => version.split("@")[1];

/** The one spelling of a name. A digest decides which image is meant, so a tag beside it is dropped. */
export function fullNameOf(name: ImageName): string {
  const digest = digestIn(name);
  return digest ? `${name.repository}@${digest}` : name.repository + name.version;
}

/** A full name as people write it, such as `nginx:1.27`. */
export const shortNameOf = (fullName: string): string =>
  fullName.replace(/^docker\.io\/(library\/(?!.*\/))?/, "");

/** Splits a repository into its registry's host, such as `docker.io`, and its path there. */
export function registryAndPathOf({ repository }: ImageName): [registry: string, path: string] {
  const slash = repository.indexOf("/");
  return [repository.slice(0, slash), repository.slice(slash + 1)];
}

export const baseNameOf = ({ repository }: ImageName): string =>
  repository.slice(repository.lastIndexOf("/") + 1);

/** Matches a pattern with `*` wildcards. Each piece takes its leftmost match, so no pattern causes backtracking. */
export function globMatches(pattern: string, text: string): boolean {
  const [head = "", ...pieces] = pattern.split("*");
  const tail = pieces.pop();
  if (tail === undefined) return pattern === text;
  if (!text.startsWith(head)) return false;
  let position = head.length;
  for (const piece of pieces) {
    const found = text.indexOf(piece, position);
    if (found < 0) return false;
    position = found + piece.length;
  }
  return text.slice(position).endsWith(tail);
}

/** Whether the pattern matches any way of writing the name, with or without its registry, tag and digest. */
export function matchesImage(pattern: string, { repository, version }: ImageName): boolean {
  const repositories = [
    repository,
    repository.replace(/^docker\.io\/library\//, "docker.io/"),
    repository.replace(/^docker\.io\//, ""),
    repository.replace(/^docker\.io\/library\//, ""),
  ].flatMap((name) => [name, name.replace(/^docker\.io\//, `${LEGACY_REGISTRY}/`)]);
  const versions = ["", version, version.replace(/@.*/, ""), version.replace(/^[^@]*/, "")];
  return repositories.some((name) => versions.some((suffix) => globMatches(pattern, name + suffix)));
}
