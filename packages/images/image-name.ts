const DEFAULT_REGISTRY = "docker.io";

export interface ImageName {
  /** With its registry: `docker.io/library/nginx`. */
  readonly repository: string;
  /** `:tag`, `@digest` or both; `:latest` if the name had neither. */
  readonly version: string;
}

/** The name must be well formed, which the node agent has checked. */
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

/** Takes the leftmost place for each piece, so that no pattern makes it backtrack. */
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

/** True if the pattern fits any way of writing the name, with or without its tag and digest. */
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
