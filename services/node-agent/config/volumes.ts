import { withEphemeralContainers } from "#kube/pods";
import type { KeyToPath, Pod, ServiceAccountTokenProjection, Volume, VolumeProjection } from "#kube/types";
import { ConfigError, readConfig } from "./config-lookup.ts";
import type { ConfigKind, ConfigLookup, ConfigRef } from "./config-lookup.ts";
import { fieldValue, resourceValue, type DownwardApiSource } from "./downward-api.ts";

export interface VolumeFile {
  readonly path: string;
  readonly content: Buffer;
  readonly mode: number;
}

const DEFAULT_MODE = 0o644;

/** The sources of a volume's files, besides the pod itself. */
export interface FileSources extends ConfigLookup {
  /** Gives nothing on a node whose containers could not use a token. */
  readonly token?: (projection: ServiceAccountTokenProjection) => string | undefined;
}

/** Lists the volumes that some container mounts. Any other volume is never set up, so it cannot fail. */
export function mountedVolumes({ spec }: Pod): Volume[] {
  const mounts = withEphemeralContainers(spec).flatMap(({ volumeMounts = [] }) => volumeMounts);
  return (spec.volumes ?? []).filter((volume) => mounts.some(({ name }) => name === volume.name));
}

/** Tells whether the agent writes a volume's files, in which case containers may only read them. */
export const holdsFiles = ({ configMap, secret, downwardAPI, projected }: Volume): boolean =>
  Boolean(configMap ?? secret ?? downwardAPI ?? projected);

/**
 * Gives the files of a ConfigMap, Secret, downward API or projected volume (`pkg/volume/projected/projected.go`), or
 * undefined for an emptyDir. Throws ConfigError for any other kind.
 */
export function filesOf(
  volume: Volume,
  downwardApi: DownwardApiSource,
  config: FileSources,
): VolumeFile[] | undefined {
  const { configMap, secret, downwardAPI, projected } = volume;
  if (!holdsFiles(volume)) {
    const type = Object.keys(volume).find((key) => key !== "name") ?? "emptyDir";
    if (type === "emptyDir") return undefined;
    throw new ConfigError(`kubedrill does not support ${type} volumes`);
  }
  const { defaultMode = DEFAULT_MODE } = configMap ?? secret ?? downwardAPI ?? projected ?? {};
  const sources = projected
    ? (projected.sources ?? [])
    : [{ configMap, downwardAPI, secret: secret && { ...secret, name: secret.secretName } }];
  const files = sources.flatMap((source) => project(source, defaultMode, downwardApi, config));
  return [...new Map(files.map((file) => [file.path, file])).values()];
}

function project(
  source: VolumeProjection,
  defaultMode: number,
  downwardApi: DownwardApiSource,
  config: FileSources,
): VolumeFile[] {
  const { configMap, secret, downwardAPI, serviceAccountToken } = source;
  if (configMap) return configFiles("ConfigMap", configMap, defaultMode, config);
  if (secret) return configFiles("Secret", secret, defaultMode, config);
  if (serviceAccountToken) {
    const token = config.token?.(serviceAccountToken);
    return token ? [{ path: serviceAccountToken.path, content: Buffer.from(token), mode: defaultMode }] : [];
  }
  if (downwardAPI) {
    return (downwardAPI.items ?? []).map(({ path, mode = defaultMode, fieldRef, resourceFieldRef }) => {
      const text = resourceFieldRef
        ? resourceValue(resourceFieldRef, downwardApi)
        : fieldValue(fieldRef?.fieldPath ?? "", downwardApi);
      return { path, content: Buffer.from(text), mode };
    });
  }
  const [type] = Object.keys(source);
  if (type) throw new ConfigError(`kubedrill does not support ${type} projections`);
  return [];
}

function configFiles(
  kind: ConfigKind,
  source: ConfigRef & { readonly items?: readonly KeyToPath[] },
  defaultMode: number,
  config: ConfigLookup,
): VolumeFile[] {
  const entries = readConfig(config, kind, source, "volume");
  if (!source.items?.length)
    return [...entries].map(([path, content]) => ({ path, content, mode: defaultMode }));
  return source.items.flatMap(({ key, path, mode = defaultMode }) => {
    const content = entries.get(key);
    if (content) return [{ path, content, mode }];
    if (source.optional) return [];
    throw new ConfigError(
      kind === "Secret"
        ? `references non-existent secret key: ${key}`
        : `configmap references non-existent config key: ${key}`,
    );
  });
}
