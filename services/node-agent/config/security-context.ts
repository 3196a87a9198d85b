// What a pod's and a container's securityContext ask of the runtime.
import { withEphemeralContainers } from "#kube/pods";
import type { Container, Pod, PodSpec, Volume } from "#kube/types";
import type { SecurityContextInit, VolumeOwnershipInit } from "#proto/node";
import { ConfigError } from "./config-lookup.ts";

/** Merges a container's securityContext with its pod's. Upstream: pkg/securitycontext/util.go */
export function securityContextOf(
  { securityContext: pod = {} }: PodSpec,
  container: Container,
): SecurityContextInit {
  const merged = { ...pod, ...container.securityContext };
  return {
    runAsUser: merged.runAsUser,
    runAsGroup: merged.runAsGroup,
    fsGroup: pod.fsGroup,
    supplementalGroups: [...(pod.supplementalGroups ?? [])],
    strictGroups: pod.supplementalGroupsPolicy === "Strict",
    addCapabilities: [...(merged.capabilities?.add ?? [])],
    dropCapabilities: [...(merged.capabilities?.drop ?? [])],
    privileged: merged.privileged,
    noNewPrivileges: merged.allowPrivilegeEscalation === false,
    seccompProfile: merged.seccompProfile?.type,
  };
}

/** Every user and group id that a pod names. */
export function idsOf(spec: PodSpec): number[] {
  const ids = withEphemeralContainers(spec).flatMap((container) => {
    const { runAsUser, runAsGroup, fsGroup, supplementalGroups } = securityContextOf(spec, container);
    return [runAsUser, runAsGroup, fsGroup, ...(supplementalGroups ?? [])];
  });
  return [...new Set(ids.filter((id) => typeof id === "number"))];
}

/**
 * Enforces `runAsNonRoot`. `imageUser` is the image's `USER`, and is undefined if the real image is not known.
 * Upstream: pkg/kubelet/kuberuntime/security_context_others.go
 */
export function checkRunAsNonRoot(
  { metadata, spec }: Pod,
  container: Container,
  imageUser: string | undefined,
): void {
  const { runAsNonRoot, runAsUser } = { ...spec.securityContext, ...container.securityContext };
  if (!runAsNonRoot) return;
  const refuse = (problem: string): never => {
    const pod = `${metadata.name}_${metadata.namespace}(${metadata.uid})`;
    throw new ConfigError(`${problem} (pod: "${pod}", container: ${container.name})`);
  };
  if (runAsUser === 0) refuse("container's runAsUser breaks non-root policy");
  if (runAsUser !== undefined || imageUser === undefined) return;
  const [user = ""] = imageUser.split(":");
  if (/^0*$/.test(user)) refuse("container has runAsNonRoot and image will run as root");
  if (!/^\d+$/.test(user))
    refuse(
      `container has runAsNonRoot and image has non-numeric user (${user}), cannot verify user is non-root`,
    );
}

/** Says who owns a volume's files. A `hostPath`, named directly or by a claim, is the one kind that takes no `fsGroup`. */
export function ownershipOf(spec: PodSpec, volume: Volume, isHostPath: boolean): VolumeOwnershipInit {
  const { fsGroup, fsGroupChangePolicy } = spec.securityContext ?? {};
  const writes = ({ volumeMounts = [] }: Container): boolean =>
    volumeMounts.some(({ name, readOnly }) => name === volume.name && !readOnly);
  const writer = [...spec.containers, ...(spec.initContainers ?? [])].find(writes);
  const { runAsUser, runAsGroup } = { ...spec.securityContext, ...writer?.securityContext };
  return {
    fsGroup: isHostPath ? undefined : fsGroup,
    onlyOnRootMismatch: fsGroupChangePolicy === "OnRootMismatch",
    writerUid: runAsUser,
    writerGid: runAsGroup,
    writerImage: writer?.image,
  };
}
