// Phrases that several kinds' findings share.
import { someOf } from "#base/words";
import type { KubeObject } from "#kube/types";

interface AnyCondition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
}

export const quoteCondition = (condition: AnyCondition | undefined): string | undefined =>
  condition &&
  `condition ${condition.type}=${condition.status}${condition.reason ? ` (${condition.reason})` : ""}${condition.message ? `: ${condition.message}` : ""}`;

/** A kubectl command for the object's namespace, in backquotes. */
export const kubectl = ({ metadata: { namespace } }: Pick<KubeObject, "metadata">, words: string): string =>
  `\`kubectl ${words}${namespace && namespace !== "default" ? ` -n ${namespace}` : ""}\``;

export const firstNames = (names: readonly string[], most = 3): string => someOf(names, most);

export const labelsText = (values: Readonly<Record<string, string>> = {}): string =>
  Object.entries(values)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");

export const mebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)}Mi`;
