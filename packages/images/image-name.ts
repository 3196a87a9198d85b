const DEFAULT_REGISTRY = "docker.io";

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
  const registry = hasRegistry ? first : DEFAULT_REGISTRY;
  const parts = hasRegistry ? rest : [first, ...rest];
  if (registry === DEFAULT_REGISTRY && parts.length === 1) parts.unshift("library");
  return { repository: [registry, ...parts].join("/"), version: version || ":latest" };
}

export const baseNameOf = ({ repository }: ImageName): string =>
  repository.slice(repository.lastIndexOf("/") + 1);

/** Matches a pattern with `*` wildcards. Each piece takes its leftmost match, so no pattern causes backtracking. */
function globMatches(pattern: string, text: string): boolean {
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
  ];
  const versions = ["", version, version.replace(/@.*/, ""), version.replace(/^[^@]*/, "")];
  return repositories.some((name) => versions.some((suffix) => globMatches(pattern, name + suffix)));
}
