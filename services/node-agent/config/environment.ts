import type { Container, EnvVarSource } from "#kube/types";
import { ConfigError, readConfig, type ConfigLookup } from "./config-lookup.ts";
import { fieldValue, resourceValue, type DownwardApiSource } from "./downward-api.ts";

export type Environment = ReadonlyMap<string, string>;

/** Linux's limit on one argument or variable. The limit also stops variables that double each other without end. */
const MAX_EXPANDED_CHARACTERS = 128 * 1024;

/**
 * Replaces each `$(NAME)`, as `third_party/forked/golang/expansion/expand.go` does. An unknown name stays as written,
 * and `$$` is a dollar sign.
 */
export function expand(text: string, valueOf: (name: string) => string | undefined): string {
  let added = 0;
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) => {
    const value = name === undefined ? "$" : (valueOf(name) ?? whole);
    added += value.length;
    if (added > MAX_EXPANDED_CHARACTERS) {
      throw new ConfigError(`${whole} expands a value beyond ${MAX_EXPANDED_CHARACTERS} characters`);
    }
    return value;
  });
}

/**
 * Builds a container's environment from the Service variables, `envFrom` and `env`, in that order. A later entry
 * overrides an earlier one, and can refer to it. See `makeEnvironmentVariables` in `pkg/kubelet/kubelet_pods.go`.
 */
export function environmentOf(
  container: Container,
  downwardApi: DownwardApiSource,
  config: ConfigLookup,
  serviceVariables: Environment,
): Environment {
  const variables = new Map(serviceVariables);
  for (const { configMapRef, secretRef, prefix = "" } of container.envFrom ?? []) {
    const ref = configMapRef ?? secretRef;
    if (!ref) continue;
    const entries = readConfig(config, configMapRef ? "ConfigMap" : "Secret", ref, "environment");
    for (const [key, value] of entries) variables.set(prefix + key, value.toString());
  }
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const resolved =
      valueFrom && !value
        ? sourcedValue(valueFrom, container, downwardApi, config)
        : expand(value, (other) => variables.get(other));
    if (resolved !== undefined) variables.set(name, resolved);
  }
  return variables;
}

function sourcedValue(
  { fieldRef, resourceFieldRef, configMapKeyRef, secretKeyRef }: EnvVarSource,
  container: Container,
  downwardApi: DownwardApiSource,
  config: ConfigLookup,
): string | undefined {
  if (fieldRef) return fieldValue(fieldRef.fieldPath, downwardApi);
  if (resourceFieldRef) return resourceValue(resourceFieldRef, downwardApi, container.name);
  const ref = configMapKeyRef ?? secretKeyRef;
  if (!ref) return "";
  const kind = configMapKeyRef ? "ConfigMap" : "Secret";
  const value = readConfig(config, kind, ref, "environment").get(ref.key);
  if (value || ref.optional) return value?.toString();
  throw new ConfigError(
    `couldn't find key ${ref.key} in ${kind} ${downwardApi.pod.metadata.namespace}/${ref.name}`,
  );
}
