import type { ConfigMap, Secret } from "#kube/types";

/** The ConfigMaps and Secrets of a pod's namespace. */
export interface ConfigLookup {
  readonly configMap: (name: string | undefined) => ConfigMap | undefined;
  readonly secret: (name: string | undefined) => Secret | undefined;
}

/** The error for a manifest that asks for something missing or unsupported. The message is shown to the user. */
export class ConfigError extends Error {}

export type ConfigKind = "ConfigMap" | "Secret";

export interface ConfigRef {
  readonly name?: string;
  readonly optional?: boolean;
}

const decoded = (data: Readonly<Record<string, string>> = {}, encoding: BufferEncoding): [string, Buffer][] =>
  Object.entries(data).map(([key, value]) => [key, Buffer.from(value, encoding)]);

/**
 * Reads the entries of a ConfigMap or Secret, or none if it is optional and missing. Only volumes see a ConfigMap's
 * `binaryData`.
 */
export function readConfig(
  lookup: ConfigLookup,
  kind: ConfigKind,
  { name, optional }: ConfigRef,
  use: "environment" | "volume",
): Map<string, Buffer> {
  const secret = kind === "Secret" ? lookup.secret(name) : undefined;
  if (secret) return new Map(decoded(secret.data, "base64"));
  const configMap = kind === "ConfigMap" ? lookup.configMap(name) : undefined;
  if (configMap) {
    const binary = use === "volume" ? configMap.binaryData : undefined;
    return new Map([...decoded(configMap.data, "utf8"), ...decoded(binary, "base64")]);
  }
  if (optional) return new Map();
  throw new ConfigError(`${kind.toLowerCase()} "${name}" not found`);
}
