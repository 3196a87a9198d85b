// Finds the Services that a pod's environment and arguments name as a host.
import type { ObjectName } from "#kube/meta";
import { allContainers } from "#kube/pods";
import type { PodSpec } from "#kube/types";

/** The environment variables, as `NAME=value`, and the commands and arguments of a pod's containers. */
export const envAndArgsOf = (spec: PodSpec): string[] =>
  allContainers(spec).flatMap(({ env = [], command = [], args = [] }) => [
    ...env.map(({ name, value = "" }) => `${name}=${value}`),
    ...command,
    ...args,
  ]);

/**
 * Whether any of the settings names the Service. A bare word is often a user or a database with the Service's name, so
 * it counts only in a URL, with a port or a domain, or after a word such as `host`.
 */
export function namesService(
  settings: readonly string[],
  namespace: string | undefined,
  service: ObjectName,
): boolean {
  const { name } = service;
  const qualified = String.raw`(?<![\w-])${name}\.${service.namespace}(?![\w-])`;
  const bare = [
    String.raw`(?://|@)(?:[\w-]+\.)?${name}(?![\w.-])`,
    String.raw`(?<![\w/-])${name}:\d`,
    String.raw`(?:host|addr|server|endpoint|url|upstream|backend|broker|needs)\w*["']?\s*[=: ]\s*["']?${name}(?![\w.-])`,
    String.raw`\b(?:nslookup|nc|wget|curl|ping)\s(?:[^\n;|&]*\s)?${name}(?![\w.-])`,
  ];
  const pattern = new RegExp([qualified, ...(namespace === service.namespace ? bare : [])].join("|"), "i");
  return settings.some((text) => text.includes(name) && pattern.test(text));
}
