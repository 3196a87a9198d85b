// Upstream: pkg/apis/core/validation/validation.go.
import type { Container, DownwardAPIVolumeFile, KeyToPath, ProjectedVolumeSource, Volume } from "#kube/types";
import { forbidden, invalid, notFound, required } from "../../errors/field-errors.ts";
import { checkClaimSpec } from "../storage/claim.ts";
import { checkHostPath } from "../storage/host-path.ts";
import { each, oneOf, present, requiredFormat, unique, type Errors } from "../validation/fields.ts";
import { dnsLabel } from "../validation/formats.ts";
import { checkFieldRef, checkResourceRef, VOLUME_FIELDS } from "./validate-environment.ts";

/** The common volume sources. If a volume has two, this order decides which one the error names. */
const COMMON_SOURCES = [
  "emptyDir",
  "hostPath",
  "secret",
  "nfs",
  "persistentVolumeClaim",
  "downwardAPI",
  "configMap",
];
const MIN_TOKEN_SECONDS = 600;

function* checkDescendingPath(path: string, value: string | undefined): Errors {
  if (value?.startsWith("/")) yield invalid(path, value, "must be a relative path");
  if (value?.split("/").includes("..")) yield invalid(path, value, "must not contain '..'");
}

const checkMode = (path: string, mode: number | undefined): Errors =>
  mode !== undefined && (mode < 0 || mode > 0o777)
    ? [invalid(path, mode, "must be a number between 0 and 0777 (octal), both inclusive")]
    : [];

function* checkFile(at: string, { path, mode }: Pick<KeyToPath, "path" | "mode">): Errors {
  yield* present(`${at}.path`, path);
  yield* checkDescendingPath(`${at}.path`, path);
  if (path?.startsWith("..") && !path.startsWith("../"))
    yield invalid(`${at}.path`, path, "must not start with '..'");
  yield* checkMode(`${at}.mode`, mode);
}

function* checkKeyFile(path: string, item: KeyToPath): Errors {
  yield* present(`${path}.key`, item.key);
  yield* checkFile(path, item);
}

function* checkDownwardFiles(path: string, files: readonly DownwardAPIVolumeFile[] = []): Errors {
  for (const { fieldRef, resourceFieldRef, ...file } of files) {
    yield* checkFile(path, file);
    if (fieldRef) {
      yield* checkFieldRef(`${path}.fieldRef`, fieldRef, VOLUME_FIELDS);
      if (resourceFieldRef) {
        yield invalid(path, "resource", "fieldRef and resourceFieldRef can not be specified simultaneously");
      }
    } else if (resourceFieldRef) {
      yield* present(`${path}.resourceFieldRef.containerName`, resourceFieldRef.containerName);
      yield* checkResourceRef(`${path}.resourceFieldRef`, resourceFieldRef);
    } else yield required(path, "one of fieldRef and resourceFieldRef is required");
  }
}

const checkProjections = (path: string, { sources }: ProjectedVolumeSource): Errors =>
  each(`${path}.sources`, sources, function* (at, source) {
    for (const kind of ["secret", "configMap"] as const) {
      if (source[kind]) yield* present(`${at}.${kind}.name`, source[kind].name);
      yield* each(`${at}.${kind}.items`, source[kind]?.items, checkKeyFile);
    }
    yield* checkDownwardFiles(`${at}.downwardAPI`, source.downwardAPI?.items);
    const token = source.serviceAccountToken;
    if (token) {
      const seconds = token.expirationSeconds ?? MIN_TOKEN_SECONDS;
      if (seconds < MIN_TOKEN_SECONDS) {
        const rule = "may not specify a duration less than 10 minutes";
        yield invalid(`${at}.serviceAccountToken.expirationSeconds`, seconds, rule);
      }
      yield* checkFile(path, token);
    }
    if (Object.keys(source).length > 1)
      yield forbidden(at, "may not specify more than 1 volume type per source");
  });

function* checkSource(path: string, volume: Volume): Errors {
  const { emptyDir, hostPath, secret, configMap, persistentVolumeClaim, downwardAPI, projected, ephemeral } =
    volume;
  if (emptyDir?.sizeLimit?.startsWith("-")) {
    yield forbidden(`${path}.emptyDir.sizeLimit`, "SizeLimit field must be a valid resource quantity");
  }
  if (hostPath) yield* checkHostPath(`${path}.hostPath`, hostPath);
  if (secret) yield* present(`${path}.secret.secretName`, secret.secretName);
  if (configMap) yield* present(`${path}.configMap.name`, configMap.name);
  if (persistentVolumeClaim) {
    yield* present(`${path}.persistentVolumeClaim.claimName`, persistentVolumeClaim.claimName);
  }
  for (const [kind, files] of Object.entries({ secret, configMap, downwardAPI, projected })) {
    yield* checkMode(`${path}.${kind}.defaultMode`, files?.defaultMode);
  }
  yield* each(`${path}.secret.items`, secret?.items, checkKeyFile);
  yield* each(`${path}.configMap.items`, configMap?.items, checkKeyFile);
  yield* checkDownwardFiles(`${path}.downwardAPI`, downwardAPI?.items);
  if (projected) yield* checkProjections(`${path}.projected`, projected);
  if (ephemeral) {
    const at = `${path}.ephemeral.volumeClaimTemplate`;
    const claim = ephemeral.volumeClaimTemplate;
    yield* claim ? checkClaimSpec(`${at}.spec`, claim.spec) : [required(at)];
  }
}

/** Validates a pod's volumes, and adds the name of each valid one to `usable`. */
export const checkVolumes = (
  path: string,
  volumes: readonly Volume[] | undefined,
  usable: Set<string>,
): Errors =>
  each(path, volumes, (at, volume) => {
    const sources = new Set([...COMMON_SOURCES.filter((kind) => kind in volume), ...Object.keys(volume)]);
    const [, ...extra] = [...sources].filter((kind) => kind !== "name");
    const errors = [
      ...checkSource(at, volume),
      ...extra.map((kind) => forbidden(`${at}.${kind}`, "may not specify more than 1 volume type")),
      ...requiredFormat(`${at}.name`, volume.name, dnsLabel),
      ...unique(`${at}.name`, volume.name, new Set(usable)),
    ];
    if (errors.length === 0) usable.add(volume.name);
    return errors;
  });

export function* checkMounts(
  containerPath: string,
  container: Container,
  volumes: ReadonlySet<string>,
): Errors {
  const path = `${containerPath}.volumeMounts`;
  const taken = new Set<string>();
  yield* each(path, container.volumeMounts, function* (at, mount) {
    const { name = "", mountPath = "", subPath, subPathExpr, mountPropagation } = mount;
    yield* present(`${at}.name`, name);
    if (!volumes.has(name)) yield notFound(`${at}.name`, name);
    yield* present(`${at}.mountPath`, mountPath);
    if (taken.has(mountPath)) yield invalid(`${at}.mountPath`, mountPath, "must be unique");
    taken.add(mountPath);
    yield* checkDescendingPath(`${path}.subPath`, subPath);
    if (subPath && subPathExpr) {
      yield invalid(`${at}.subPathExpr`, subPathExpr, "subPathExpr and subPath are mutually exclusive");
    }
    yield* checkDescendingPath(`${path}.subPathExpr`, subPathExpr);
    yield* oneOf(`${path}.mountPropagation`, mountPropagation, ["Bidirectional", "HostToContainer", "None"]);
    if (mountPropagation === "Bidirectional" && !container.securityContext?.privileged) {
      const rule = "Bidirectional mount propagation is available only to privileged containers";
      yield forbidden(`${path}.mountPropagation`, rule);
    }
  });
}
